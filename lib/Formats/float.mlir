// Unquantized tensors, as blocks of one element.

bq.declare "f32" gguf 0 = #bq.format<elements = 1, bytes = 4, value = f32 at 0>
bq.declare "f16" gguf 1 = #bq.format<elements = 1, bytes = 2, value = f16 at 0>
bq.declare "bf16" gguf 30 = #bq.format<elements = 1, bytes = 2, value = bf16 at 0>
