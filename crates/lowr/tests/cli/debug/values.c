// Runs under a debugger, one instruction at a time. No variable holds an address, and no name hides another.
// One whose name ends in `_` lies in memory, and has a value only during calls.

typedef unsigned long long u64;
struct pair { int low; u64 high; };

volatile int sink;
int table[8] = {3, 1, 4, 1, 5, 9, 2, 6};

__attribute__((noinline)) int probe(int seen) {
  sink = seen;
  return seen + 1;
}

__attribute__((noinline)) void change(int *where) {
  *where += 7;
}

static inline __attribute__((always_inline)) int twice(int once) {
  int doubled = probe(once) * 2;
  return probe(doubled) - once;
}

// More values than registers live across the calls.
__attribute__((noinline)) int crowd(int n) {
  int a = probe(n), b = probe(a * 3), c = probe(b ^ 21), d = probe(c + a), e = probe(d - 9), f = probe(e * 5);
  int g = probe(f + b), h = probe(g ^ c), i = probe(h + 11), j = probe(i * 7), k = probe(j - d), l = probe(k + e);
  int m = probe(l + f), o = probe(m - g);
  for (int round = 0; round < 3; round++) {
    int kept = a;
    a = b;
    b = kept;
    if (round & 1)
      c = probe(c + round);
    else
      d += probe(d);
  }
  return a - b + c + d + e + f + g + h + i + j + k + l + m + o;
}

__attribute__((noinline)) u64 wide(u64 seed, short step, _Bool odd, int unused) {
  signed char small = step - 100;
  struct pair both;
  both.low = step;
  both.high = seed;
  double ratio = step;
  float third = step * 0.25f;
  for (int trip = 0; trip < 3; trip++) {
    both.high = both.high * 0x100000001ull + both.low;
    both.low = twice(trip) + small;
    ratio += third;
    odd = !odd;
  }
  sink = ratio;
  return both.high + odd;
}

__attribute__((noinline)) int choose(int which, int base) {
  int result = 100;
  int offset = base + 4;
  switch (which) {
  case 0:
    result = probe(offset) + 3;
    break;
  case 1:
    base = 5;
    result = probe(base) + 3;
    break;
  case 2:
    return offset;
  case 3:
    result = table[base & 7];
  default:
    base = -base;
  }
  probe(result);
  return result + base;
}

__attribute__((noinline)) int sum(int count) {
  int total = 0;
  for (int index = 0; index < count; index++) {
    int item = table[index];
    int scaled = item * count;
    if (item > 3)
      total += scaled;
    sink = total;
  }
  return total;
}

__attribute__((noinline)) int many(int p1, int p2, int p3, int p4, int p5, int p6, int p7, int p8, int p9, int p10) {
  int cell_ = p9;
  change(&cell_);
  probe(p1 + p10);
  cell_ = p2;
  probe(p3 + p4 + p5 + p6 + p7 + p8);
  change(&cell_);
  return cell_;
}

__attribute__((noinline)) void stop(void) {
  __builtin_trap();
}

__attribute__((noinline)) void run(void) {
  int start = table[0];
  sink = crowd(start);
  sink = wide(0x123456789aull + start, -start, start > 2, start + 50);
  for (int turn = 0; turn < start + 2; turn++)
    sink = choose(turn, turn + start);
  sink = sum(start + 3);
  sink = many(start, start + 1, start + 2, start + 3, start + 4, start + 5, start + 6, start + 7, start + 8, start + 9);
}

#ifdef __x86_64__
__attribute__((force_align_arg_pointer))
#endif
void _start(void) {
  run();
  stop();
}
