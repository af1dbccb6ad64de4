;; What every test guest's module starts with.

(memory (export "memory") 1)

;; The end of the heap. The first kibibyte is left for each guest's own use.
(global $top (mut i32) (i32.const 1024))

(func $alloc (param $size i32) (result i32)
  (local $start i32)
  (local.set $start (i32.and (i32.add (global.get $top) (i32.const 7)) (i32.const -8)))
  (global.set $top (i32.add (local.get $start) (local.get $size)))
  ;; Keeps at least half a page spare, for $put.
  (block $enough (loop $grow
    (br_if $enough (i32.lt_u (i32.add (global.get $top) (i32.const 32768)) (i32.shl (memory.size) (i32.const 16))))
    (drop (memory.grow (i32.const 1)))
    (br $grow)))
  (local.get $start))

(func (export "cabi_realloc") (param i32 i32 i32 i32) (result i32)
  (call $alloc (local.get 3)))

(func $put (param $byte i32)
  (i32.store8 (global.get $top) (local.get $byte))
  (global.set $top (i32.add (global.get $top) (i32.const 1))))

;; Lays out a record of eight words, and leaves its address.
(func $words (param i32 i32 i32 i32 i32 i32 i32 i32) (result i32)
  (local $at i32)
  (local.set $at (call $alloc (i32.const 32)))
  (i32.store offset=0 (local.get $at) (local.get 0))
  (i32.store offset=4 (local.get $at) (local.get 1))
  (i32.store offset=8 (local.get $at) (local.get 2))
  (i32.store offset=12 (local.get $at) (local.get 3))
  (i32.store offset=16 (local.get $at) (local.get 4))
  (i32.store offset=20 (local.get $at) (local.get 5))
  (i32.store offset=24 (local.get $at) (local.get 6))
  (i32.store offset=28 (local.get $at) (local.get 7))
  (local.get $at))

(func $five (param i32 i32 i32 i32 i32) (result i32)
  (call $words (local.get 0) (local.get 1) (local.get 2) (local.get 3) (local.get 4) (i32.const 0) (i32.const 0) (i32.const 0)))

(func $four (param i32 i32 i32 i32) (result i32)
  (call $five (local.get 0) (local.get 1) (local.get 2) (local.get 3) (i32.const 0)))

(func $list (param $at i32) (param $count i32) (result i32)
  (call $four (local.get $at) (local.get $count) (i32.const 0) (i32.const 0)))

;; A list whose items are all zeroes.
(func $zeroes (param $count i32) (param $size i32) (result i32)
  (call $list (call $alloc (i32.mul (local.get $count) (local.get $size))) (local.get $count)))

;; The error of a result that holds two texts: a rule and a message, or a pointer and a message.
(func $refuse (param i32 i32 i32 i32) (result i32)
  (call $five (i32.const 1) (local.get 0) (local.get 1) (local.get 2) (local.get 3)))

;; Turns a list of fields into a whitelist, in place: both are 20 bytes an item, with the name first.
(func $keep (param $fields i32) (param $count i32) (param $treatment i32) (param $length i32) (param $number i32) (result i32)
  (local $at i32)
  (local.set $at (i32.add (local.get $fields) (i32.mul (local.get $count) (i32.const 20))))
  (block $done (loop $each
    (br_if $done (i32.eq (local.get $at) (local.get $fields)))
    (local.set $at (i32.sub (local.get $at) (i32.const 20)))
    (i32.store offset=8 (local.get $at) (local.get $treatment))
    (i32.store offset=12 (local.get $at) (local.get $length))
    (i32.store offset=16 (local.get $at) (local.get $number))
    (br $each)))
  (call $list (local.get $fields) (local.get $count)))
