define void @unwinding() personality ptr @bundled {
  invoke void asm unwind "call f", ""() to label %done unwind label %pad
pad:
  landingpad ptr cleanup
  br label %done
done:
  ret void
}

define void @bundled(ptr %target) {
  call void %target() ["deopt"(i32 1)]
  ret void
}
