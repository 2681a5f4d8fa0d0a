// Runs the command in its arguments if the io_uring driver can work here, and otherwise says that it was skipped.
// It asks the kernel itself, so that a broken driver fails its tests instead of skipping them.
#include <unistd.h>

#include <cstdio>
#include <cstring>

#ifdef XFUTURE_HAS_URING
#include <liburing.h>
#endif

namespace {

// Null if nothing stands in the way.
const char* obstacle() {
#ifdef XFUTURE_HAS_URING
  io_uring ring{};
  const int status = io_uring_queue_init(2, &ring, IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN);
  if (status < 0) return std::strerror(-status);
  io_uring_queue_exit(&ring);
  return nullptr;
#else
  return "this build has no liburing";
#endif
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) {
    std::fputs("usage: xfuture_if_uring PROGRAM [ARGUMENT...]\n", stderr);
    return 2;
  }
  if (const char* reason = obstacle()) {
    std::printf("if_uring: skipped, io_uring is not available: %s\n", reason);
    return 1;
  }
  execvp(argv[1], argv + 1);
  std::perror(argv[1]);
  return 1;
}
