#include <cstdio>
#include <stdexcept>

#include "shape.h"

int main() {
    try {
        throw std::runtime_error("area");
    } catch (const std::exception &error) {
        std::printf("%s %d\n", error.what(), area(5, 6));
    }
}
