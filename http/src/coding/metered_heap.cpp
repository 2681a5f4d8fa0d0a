#include "http/src/coding/metered_heap.hpp"

#include <new>

namespace xf::http::coding {

metered_heap::~metered_heap() {
  while (block* const left = blocks_.pop_front()) deallocate(this, left + 1);
}

void* metered_heap::allocate(void* heap, std::size_t size) noexcept {
  auto& self = *static_cast<metered_heap*>(heap);
  const std::size_t before = self.size();
  const std::optional<detail::refusal_cause> objection = self.charge_.try_set(before + size);
  void* const memory = objection ? nullptr : ::operator new(sizeof(block) + size, std::nothrow);
  if (memory == nullptr) {
    self.charge_.set(before);
    self.objection_ = objection;
    self.has_refused_ = true;
    return nullptr;
  }
  auto* const made = ::new (memory) block;
  made->size = size;
  self.blocks_.push_back(*made);
  return made + 1;
}

void metered_heap::deallocate(void* heap, void* memory) noexcept {
  if (memory == nullptr) return;
  auto& self = *static_cast<metered_heap*>(heap);
  block* const freed = static_cast<block*>(memory) - 1;
  self.charge_.set(self.size() - freed->size);
  freed->unlink();
  freed->~block();
  ::operator delete(freed);
}

void metered_heap::throw_if_refused() const {
  if (objection_) charge_.account()->refusal(*objection_).raise();
  if (has_refused_) throw std::bad_alloc();
}

}  // namespace xf::http::coding
