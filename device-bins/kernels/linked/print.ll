@format = private constant [19 x i8] c"%s %d %lld %.2f %c\00"
@text = private constant [9 x i8] c"from IR:\00"

declare i32 @printf(ptr, ...)

define spir_kernel void @print(i32 %x) {
  call i32 (ptr, ...) @printf(ptr @format, ptr @text, i32 %x, i64 -5000000000, double 2.5, i32 10)
  ret void
}
