"""Compiles a function that calls back into Python, and runs it."""

from ctypes import CFUNCTYPE, c_double

import lowr

MODULE = """
declare double @f(double)

define double @slope(double %x, double %step) {
  %next = fadd double %x, %step
  %low = call double @f(double %x)
  %high = call double @f(double %next)
  %rise = fsub double %high, %low
  %slope = fdiv double %rise, %step
  ret double %slope
}
"""

square = CFUNCTYPE(c_double, c_double)(lambda x: x * x)
slope = lowr.Jit(MODULE, {"f": square}, cpu="native").function("slope", c_double, c_double, c_double)
assert slope(3.0, 0.5) == 6.5
print("slope(3, 0.5) =", slope(3.0, 0.5))
