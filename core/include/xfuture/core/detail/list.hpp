#pragma once

namespace xf::detail {

/// The base that lets a `T` stand in one `list<T>` at a time.
template <class T>
struct list_node {
  list_node() noexcept = default;
  list_node(const list_node&) = delete;
  list_node& operator=(const list_node&) = delete;
  ~list_node() = default;

  bool linked() const noexcept { return next != nullptr; }

  /// Leaves whichever list it is in, if any.
  void unlink() noexcept {
    if (!linked()) return;
    next->previous = previous;
    previous->next = next;
    next = previous = nullptr;
  }

  list_node* next = nullptr;
  list_node* previous = nullptr;
};

/// A queue of objects that it does not own. It never allocates.
template <class T>
class list {
 public:
  class iterator {
   public:
    explicit iterator(list_node<T>* at) noexcept : at_(at) {}
    T& operator*() const noexcept { return static_cast<T&>(*at_); }
    iterator& operator++() noexcept {
      at_ = at_->next;
      return *this;
    }
    bool operator==(const iterator&) const noexcept = default;

   private:
    list_node<T>* at_;
  };

  list() noexcept { ends_.next = ends_.previous = &ends_; }

  bool empty() const noexcept { return ends_.next == &ends_; }
  iterator begin() noexcept { return iterator(ends_.next); }
  iterator end() noexcept { return iterator(&ends_); }
  T* front() noexcept { return empty() ? nullptr : static_cast<T*>(ends_.next); }

  void push_back(list_node<T>& node) noexcept {
    node.next = &ends_;
    node.previous = ends_.previous;
    ends_.previous->next = &node;
    ends_.previous = &node;
  }

  T* pop_front() noexcept {
    T* first = front();
    if (first != nullptr) static_cast<list_node<T>*>(first)->unlink();
    return first;
  }

  /// Moves all of `other` to the end of this list.
  void splice(list& other) noexcept {
    if (other.empty()) return;
    other.ends_.next->previous = ends_.previous;
    other.ends_.previous->next = &ends_;
    ends_.previous->next = other.ends_.next;
    ends_.previous = other.ends_.previous;
    other.ends_.next = other.ends_.previous = &other.ends_;
  }

 private:
  list_node<T> ends_;
};

}  // namespace xf::detail
