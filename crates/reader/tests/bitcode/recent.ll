; What LLVM has added since version 15.
source_filename = "recent.c"
target triple = "x86_64-apple-macosx14.0.0"

@table = global [4 x i64] zeroinitializer
@within = global ptr getelementptr inbounds inrange(-8, 16) ([4 x i64], ptr @table, i64 0, i64 1)
@unwrapped = global ptr getelementptr nuw (i8, ptr @table, i64 3)
@splat = global <2 x x86_fp80> splat (x86_fp80 0xK4000C90FDAA22168C235)

declare range(i128 -1, 36893488147419103232) zeroext i128 @ranged(ptr initializes((0, 4), (8, 12)) captures(none) inreg, float nofpclass(nan), i8 range(i8 1, 5) signext) memory(read)

define i64 @flags(i32 %a, ptr %p, float %f) {
  %or = or disjoint i32 %a, 1
  %narrow = trunc nuw nsw i32 %or to i8
  %wide = zext nneg i8 %narrow to i64
  %real = uitofp nneg i64 %wide to double
  %single = fptrunc nnan double %real to float
  %same = icmp samesign ult i32 %a, %or
  %moved = getelementptr nusw nuw i32, ptr %p, i64 %wide
  %ranged = call i128 @ranged(ptr %moved, float %single, i8 %narrow)
  %wrapped = atomicrmw uinc_wrap ptr %p, i32 %a monotonic, align 4
  %least = atomicrmw fminimum ptr %p, float %f seq_cst, align 4
  %address = ptrtoaddr ptr %moved to i64
  br i1 %same, label %yes, label %no, !prof !0
yes:
  ret i64 %address
no:
  ret i64 0
}

define <vscale x 2 x i64> @scalable(<vscale x 2 x i64> %a, <2 x i128> %b) {
  %wide = add <2 x i128> %b, splat (i128 -2)
  %sum = add <vscale x 2 x i64> %a, splat (i64 3)
  ret <vscale x 2 x i64> %sum
}

!0 = !{!"branch_weights", !"expected", i32 1, i32 2000}
