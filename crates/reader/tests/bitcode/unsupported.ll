define void @thunk(ptr %target, ...) {
  musttail call void (ptr, ...) %target(ptr %target, ...)
  ret void
}

define void @bundled(ptr %target) {
  call void %target() ["deopt"(i32 1)]
  ret void
}
