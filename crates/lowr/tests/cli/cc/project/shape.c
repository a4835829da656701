#include "shape.h"

int calls;

int area(int width, int height) {
    calls++;
    return (width + MARGIN) * (height + MARGIN);
}
