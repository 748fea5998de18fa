#pragma once

// Not part of <armq/armq.hpp>, since some systems need a library linked for threads.

#include <atomic>
#include <memory>
#include <thread>
#include <vector>

#include "armq/runtime/executor.hpp"

#if __has_include(<unistd.h>)
#include <unistd.h>
#endif

namespace armq {

/// An executor for steps of a few microseconds. A part goes to the same thread in every step, whose
/// cache then holds what it needs. Between steps the threads spin; when no work has come for some
/// hundreds of microseconds, they sleep. In a forked child, the caller does all the work.
class ThreadPool final : public Executor {
 public:
  /// The caller of `run` counts as one of the `threads`.
  explicit ThreadPool(Index threads)
      : workers_{std::vector<Desk>(threads > 1 ? static_cast<std::size_t>(threads - 1) : 0)} {
    for (Desk& desk : workers_.desks) workers_.threads.emplace_back([&desk] { serve(desk); });
  }

  /// A call that finds the pool busy with another does all its parts itself.
  void run(Index parts, Task task) override {
    if (busy_.exchange(true, std::memory_order_acquire)) return Share{task, 0, 1, parts}();
    const Index threads = std::ssize(workers_.desks) + 1;
    Desk* const first = workers_.desks.data();
    Desk* const last = first + ((parts < threads ? parts : threads) - (parts > 0 ? 1 : 0));
    for (Desk* desk = first; desk != last; ++desk) {
      desk->share = {task, desk - first + 1, threads, parts};
      if (desk->state.exchange(offered, std::memory_order_release) == asleep)
        desk->state.notify_one();
    }

    Share{task, 0, threads, parts}();
    // Parts do not wait for a worker that is late.
    for (Desk* desk = first; desk != last; ++desk) desk->take(idle);
    for (Desk* desk = first; desk != last; ++desk)
      for (int spins = 0; desk->state.load(std::memory_order_acquire) == taken;) relax(spins);
    busy_.store(false, std::memory_order_release);
  }

 private:
  static constexpr int idle = 0, asleep = 1, offered = 2, taken = 3, closing = 4;
  static constexpr int spins_between_yields = 256;
  static constexpr int yields_before_sleep = 64;

  /// The parts of one thread.
  struct Share {
    Task task;
    Index first, step, end;

    void operator()() const {
      for (Index part = first; part < end; part += step) task(part);
    }
  };

  /// All that passes between the caller and one worker, in one cache line.
  struct alignas(64) Desk {
    std::atomic<int> state = idle;
    Share share{};  ///< Written while it has no work, and read by whoever takes the offer.

    /// Does the share if it is still on offer, with `meanwhile` as the state.
    bool take(int meanwhile) {
      int expected = offered;
      if (state.load(std::memory_order_relaxed) != offered ||
          !state.compare_exchange_strong(expected, meanwhile, std::memory_order_acquire))
        return false;
      share();
      return true;
    }
  };

  static long this_process() {
#if __has_include(<unistd.h>)
    return getpid();
#else
    return 0;
#endif
  }

  /// Stops the threads, also those of a constructor that could not start them all.
  struct Workers {
    std::vector<Desk> desks;
    std::vector<std::thread> threads{};
    long process = this_process();

    ~Workers() {
      if (process != this_process()) {
        // A forked child has the handles but not the threads, so it may only forget them.
        for (std::thread& thread : threads) std::construct_at(&thread);
        return;
      }
      for (Desk& desk : desks) {
        desk.state.store(closing);
        desk.state.notify_one();
      }
      for (std::thread& thread : threads) thread.join();
    }
  };

  /// True when it gave way to other threads, which matters where there are too few cores.
  static bool relax(int& spins) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("isb");
#endif
    if (++spins < spins_between_yields) return false;
    spins = 0;
    std::this_thread::yield();
    return true;
  }

  static void serve(Desk& desk) {
    int spins = 0;
    int yields = 0;
    while (desk.state.load(std::memory_order_relaxed) != closing) {
      if (desk.take(taken)) {
        desk.state.store(idle, std::memory_order_release);
        spins = yields = 0;
      } else if (relax(spins) && ++yields == yields_before_sleep) {
        if (int awake = idle; desk.state.compare_exchange_strong(awake, asleep))
          desk.state.wait(asleep);
        yields = 0;
      }
    }
  }

  std::atomic<bool> busy_ = false;
  Workers workers_;
};

}  // namespace armq
