// Outgrows a stack with one guard page, below which lies other memory, and tells where the first fault was.
#include <alloca.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

enum { PAGE = 4096, BELOW = 512 * PAGE, STACK = 3 * PAGE };
static char *guard;
static volatile long size = 100 * PAGE;

#define USE(bytes) ({ volatile char *start = bytes; asm volatile("" : "+r"(start) : : "memory"); *start = 0; })
static void unrolled(void) { char bytes[6 * PAGE]; USE(bytes); }
static void looped(void) { char bytes[100 * PAGE]; USE(bytes); }
static void dynamic(void) { USE(alloca(size)); }
static void aligned(void) { _Alignas(16 * PAGE) char bytes[16 * PAGE]; USE(bytes); }

static void report(int number, siginfo_t *fault, void *context) {
  _exit((unsigned long)((char *)fault->si_addr - guard) >= PAGE);
}

int main(int count, char **arguments) {
  static char spare[1 << 16];
  static ucontext_t context;
  void (*const kinds[])(void) = {unrolled, looped, dynamic, aligned};
  guard = (char *)mmap(0, BELOW + 2 * PAGE + STACK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + BELOW;
  mprotect(guard, PAGE, PROT_NONE);
  // Nothing above the stack may be touched either.
  mprotect(guard + PAGE + STACK, PAGE, PROT_NONE);
  sigaltstack(&(stack_t){.ss_sp = spare, .ss_size = sizeof spare}, 0);
  sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = report, .sa_flags = SA_SIGINFO | SA_ONSTACK}, 0);
  getcontext(&context);
  context.uc_stack = (stack_t){.ss_sp = guard + PAGE, .ss_size = STACK};
  context.uc_link = &(ucontext_t){0};
  makecontext(&context, kinds[atoi(arguments[1])], 0);
  swapcontext(context.uc_link, &context);
  return 2;
}
