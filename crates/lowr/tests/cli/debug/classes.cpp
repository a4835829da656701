namespace zoo {
inline namespace v1 {
enum class Diet : unsigned char { Plants, Meat = 200 };
}

struct Animal {
  static const int eyes = 2;
  static int count;
  int legs = 4;
  virtual int noise(int times) const { return times; }
};
int Animal::count = 3;

template <class T, int N, class... Rest> struct Herd : virtual Animal {
  T sizes[N] = {1, 2};
  Diet diet = Diet::Meat;
  int noise(int times) const override;
};
}

using namespace zoo;
using zoo::Diet;

__attribute__((noinline)) void leaf(const void *anything) {
  asm volatile("" : : "r"(anything) : "memory"); // leaf
}

template <class T, int N, class... Rest> int Herd<T, N, Rest...>::noise(int times) const {
  auto louder = [&](int by) __attribute__((always_inline)) {
    int product = times * by;
    leaf(this);
    return product + by;
  };
  return louder(legs) + times + count + sizes[0] - 1;
}

__attribute__((noinline)) int listen(const Animal &animal, int Animal::*member) {
  try {
    throw animal.noise(5);
  } catch (int caught) {
    leaf(&animal); // caught
    return caught + animal.*member;
  }
}

int main() {
  Herd<short, 2, char> herd;
  return listen(herd, &Animal::legs) != 36;
}
