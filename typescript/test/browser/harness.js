// Replaces node:test and node:assert in a page.
export function test(name, body) {
  let line = `passed: ${name}`;
  try {
    body();
  } catch (error) {
    line = `FAILED: ${name}: ${error.message}`;
  }
  document.body.append(`${line}\n`);
}

const sortKeys = (_, value) =>
  value?.constructor === Object ? Object.fromEntries(Object.entries(value).sort()) : value;

function equal(actual, expected) {
  if (actual !== expected) throw new Error(`${actual} is not ${expected}`);
}

export default {
  equal,
  ok: (value) => equal(Boolean(value), true),
  deepEqual: (actual, expected) => equal(JSON.stringify(actual, sortKeys), JSON.stringify(expected, sortKeys)),
  throws(body, isExpected) {
    try {
      body();
    } catch (error) {
      return equal(isExpected(error), true);
    }
    throw new Error('nothing was thrown');
  },
};
