#pragma once

#include <algorithm>
#include <boost/unordered/unordered_flat_set.hpp>
#include <cstdint>
#include <span>

#include "base/arena.h"
#include "base/hash.h"
#include "graph/program.h"
#include "graph/type.h"
#include "infer/subgraph_types.h"

namespace symshape {

using TypeList = std::span<const Type* const>;

/// Caches output types by operation and input types. The guards of a cached node are already constraints, so a hit adds
/// none.
class ResultCache {
 public:
  struct Key {
    Key(const Node& node, TypeList inputs) : operation(node.operation), inputs(inputs), hash(operation->id) {
      if (node.outputs.size() > kMaxOutputs) return;
      for (const ValueId output : node.outputs) outputs = outputs * 3 + (output == kNoValue ? 1 : 2);
      outputs += 1;
      for (const Type* input : inputs) hash = combine_hash(hash, input);
    }

    const Operation* operation;
    TypeList inputs;
    /// Which outputs are present, as digits in base 3. It is 0 above `kMaxOutputs`, and such a key is never stored.
    std::uint64_t outputs = 0;
    std::uint64_t hash;
  };
  /// More would not fit in `Key::outputs`.
  static constexpr std::size_t kMaxOutputs = 39;

  struct Entry {
    Key key;
    TypeList results;
    /// `Solver::version()` after the node. The entry is stale once a constraint of that version is popped.
    std::uint32_t version;
    bool has_diagnostics;
    /// The node's `unchecked` and `trusted` reasons, which each cache hit replays.
    std::span<const std::string_view> unchecked;
    std::span<const std::string_view> trusted;
    /// The runs of a function's body, which are replayed with them.
    std::span<const SubgraphRun> runs;
  };

  explicit ResultCache(std::size_t expected_size) : entries_(expected_size) {}

  const Entry* find(const Key& key) const {
    const auto found = entries_.find(key);
    return found == entries_.end() ? nullptr : *found;
  }

  /// Replaces any entry with the same key. Its lists must lie in `arena()`.
  void add(const Entry& entry) {
    const auto [position, is_new] = entries_.insert(arena_.make(entry));
    if (!is_new) **position = entry;
  }

  Arena& arena() { return arena_; }

 private:
  struct Hash {
    using is_transparent = void;
    std::size_t operator()(const Key& key) const { return key.hash; }
    std::size_t operator()(const Entry* entry) const { return entry->key.hash; }
  };
  struct Equal {
    using is_transparent = void;
    bool operator()(const Key& a, const Entry* b) const {
      return a.operation == b->key.operation && a.outputs == b->key.outputs &&
             std::ranges::equal(a.inputs, b->key.inputs, [](const Type* x, const Type* y) { return x == y; });
    }
    bool operator()(const Entry* a, const Entry* b) const { return (*this)(a->key, b); }
  };

  Arena arena_{32768};
  boost::unordered_flat_set<Entry*, Hash, Equal> entries_;
};

}  // namespace symshape
