// Unquantized tensors, as blocks of one element.

bq.declare "f32" gguf 0 = #bq.format<elements = 1, bytes = 4,
  value = f32 at 0, store value = x>
bq.declare "f16" gguf 1 = #bq.format<elements = 1, bytes = 2,
  value = f16 at 0, store value = x>
bq.declare "bf16" gguf 30 = #bq.format<elements = 1, bytes = 2,
  value = bf16 at 0, store value = x>
bq.declare "f64" gguf 28 = #bq.format<elements = 1, bytes = 8, value = f64 at 0>

bq.declare "f8_e4m3" gguf 43 = #bq.format<elements = 1, bytes = 1,
  value = f8E4M3FN at 0, store value = x>
bq.declare "f8_e4m3fnuz" = #bq.format<elements = 1, bytes = 1,
  value = f8E4M3FNUZ at 0, store value = x>
bq.declare "f8_e5m2" = #bq.format<elements = 1, bytes = 1,
  value = f8E5M2 at 0, store value = x>

bq.declare "i8" gguf 24 = #bq.format<elements = 1, bytes = 1, value = i8 at 0>
bq.declare "i16" gguf 25 = #bq.format<elements = 1, bytes = 2, value = i16 at 0>
bq.declare "i32" gguf 26 = #bq.format<elements = 1, bytes = 4, value = i32 at 0>
bq.declare "i64" gguf 27 = #bq.format<elements = 1, bytes = 8, value = i64 at 0>
