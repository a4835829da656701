; -O2 -mcpu=core2
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"

define void @f0(ptr %in, ptr %out) nounwind {
entry:
  br label %block6767
block6767:
  %control6768 = phi i64 [ 1, %entry ], [ %v6859, %block6830 ]
  %control6769 = phi ptr [ %out, %entry ], [ %v6860, %block6830 ]
  br label %block6779
block6779:
  %control6780 = phi i32 [ 6, %block6767 ], [ %v6797, %block6779 ]
  %v6789 = getelementptr inbounds nuw i8, ptr %control6769, i64 56
  %v6790 = load i64, ptr %v6789, align 8
  %v6797 = add i32 %control6780, -1
  %v6799 = icmp sgt i32 %v6797, 5
  br i1 %v6799, label %block6779, label %block6782
block6782:
  %v6817 = add i16 zeroinitializer, 1
  br label %block6823
block6823:
  %control6824 = phi i16 [ 0, %block6782 ], [ %v6844, %block6823 ]
  %v6844 = add nuw nsw i16 %control6824, 1
  %v6848 = icmp ne i16 %v6844, %v6817
  br i1 %v6848, label %block6823, label %block6830, !prof !1
block6830:
  %v6859 = add i64 %control6768, 2
  %v6860 = getelementptr inbounds i8, ptr %control6769, i64 16
  %v6861 = icmp ult i64 %v6859, 3
  %v6862 = and i64 %v6790, 1
  %v6863 = getelementptr inbounds [24 x i8], ptr %control6769, i64 %v6862
  %v6865 = load i64, ptr %v6863, align 8
  br i1 %v6861, label %block6767, label %block6771
block6771:
  store i64 %v6865, ptr %out, align 16
  ret void
}

!0 = !{!"branch_weights", i32 1, i32 2000}
!1 = !{!"branch_weights", i32 2000, i32 1}
