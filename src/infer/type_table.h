#pragma once

#include <boost/unordered/unordered_flat_set.hpp>
#include <cstdint>
#include <memory_resource>
#include <vector>

#include "graph/type.h"
#include "solver/solver.h"

namespace symshape {

/// Interns types in their simplest form, so that a repeated layer is recognised by comparing pointers.
class TypeTable {
 public:
  explicit TypeTable(Solver& solver) : solver_(solver) {}
  TypeTable(const TypeTable&) = delete;
  TypeTable& operator=(const TypeTable&) = delete;
  ~TypeTable();

  const Type* intern(Type&& type);

  /// Simplifies a type from this table under the current constraints. `version` is `Solver::version()`.
  const Type* resimplify(const Type* type, std::uint32_t version) {
    const auto& entry = static_cast<const Entry&>(*type);
    return entry.symbol_bits == 0 ? type : entry.version == version ? entry.simplified : resimplify(entry);
  }

 private:
  struct Entry : Type {
    Entry(Type&& type, std::uint64_t hash, std::uint64_t symbol_bits)
        : Type(std::move(type)), hash(hash), symbol_bits(symbol_bits) {}

    std::uint64_t hash;
    std::uint64_t symbol_bits;
    mutable const Entry* simplified = this;
    mutable std::uint32_t version = 0;
  };
  struct Key {
    Key(const Type& type, std::uint64_t hash) : type(type), hash(hash) {}
    Key(const Entry* entry) : Key(*entry, entry->hash) {}

    const Type& type;
    std::uint64_t hash;
  };
  struct KeyHash {
    using is_transparent = void;
    std::size_t operator()(const Key& key) const { return key.hash; }
  };
  struct KeyEqual {
    using is_transparent = void;
    bool operator()(const Key& a, const Key& b) const;
  };

  const Type* resimplify(const Entry& entry);
  void simplify(Type& type);
  void simplify_cases(Type& type);

  Solver& solver_;
  std::pmr::monotonic_buffer_resource arena_{32768};
  boost::unordered_flat_set<Entry*, KeyHash, KeyEqual> entries_{400};
};

}  // namespace symshape
