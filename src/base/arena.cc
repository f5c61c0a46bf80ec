#include "base/arena.h"

#include "base/huge_pages.h"

namespace symshape {

void* Arena::HugePageResource::do_allocate(std::size_t bytes, std::size_t alignment) {
  void* const block = std::pmr::new_delete_resource()->allocate(bytes, alignment);
  request_huge_pages(block, bytes);
  return block;
}

void Arena::HugePageResource::do_deallocate(void* block, std::size_t bytes, std::size_t alignment) {
  std::pmr::new_delete_resource()->deallocate(block, bytes, alignment);
}

}  // namespace symshape
