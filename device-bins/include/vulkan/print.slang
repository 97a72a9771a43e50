// printf packs its format and arguments into a ring in host memory, and the host does the formatting.
// The Vulkan plugin's print.rs has the ring's layout and rules. It builds on prelude.slang, and needs
// no feature that other programs do not: neither doubles, nor narrow accesses, nor 64-bit atomics.

static const uint RING_WORDS = 1 << 19;
static const uint RING_ADMITTED = 0, RING_RESERVED = 4, RING_DROPPED = 8, RING_FREED = 128;
static const uint RING_START = 256;

// A third tag, beside those of shared and private memory: up to six characters in the pointer itself.
static const uint64_t IMMEDIATE = 0x494d000000000000ull;
static const uint64_t NULL_TEXT = IMMEDIATE | 0x296c6c756e28ull;  // (null)
static const uint64_t PUTS_FORMAT = IMMEDIATE | 0x0a7325ull;      // %s\n
static const uint64_t PUTCHAR_FORMAT = IMMEDIATE | 0x6325ull;     // %c

// For each argument, the most characters to take of its text. No more would fit in any case.
static const uint WHOLE_TEXT = 8 * RING_WORDS;
static const uint NO_TEXT = 0xffffffff;

uint character<let W : int>(uint64_t text, uint index, __ref uint private_words[W]) {
  if (text >> 48 == IMMEDIATE >> 48)
    return index < 6 ? uint(text >> 8 * index) & 0xff : 0;
  uint64_t address = text + index;
  bool is_shared = __offload_vk_is_shared(text) != 0, is_private = __offload_vk_is_private(text) != 0;
  uint word;
  // The indices stay in range even where a driver runs a branch that no lane takes.
  if (is_shared)
    word = shared_read(shared_words[select(is_shared, uint(address) >> 2, 0u)]);
  else if (is_private)
    word = private_words[select(is_private, uint(address) >> 2, 0u)];
  else
    word = load4(address & ~3ull);
  return word >> 8 * (uint(address) & 3) & 0xff;
}

// Finds the arguments of `%s`, and their precisions. The host's formatter reads formats the same way.
void find_texts<let N : int, let W : int>(uint64_t values[N], inout uint limits[N],
                                          __ref uint private_words[W]) {
  bool in_conversion = false;
  uint precision = NO_TEXT, argument = 1;
  for (uint index = 0; argument < N; index++) {
    uint c = character(values[0], index, private_words);
    if (c == 0)
      break;
    if (!in_conversion) {
      in_conversion = c == '%';
      precision = NO_TEXT;
    } else if (c == '.') {
      precision = 0;
    } else if (c - '0' < 10u) {
      if (precision < WHOLE_TEXT)
        precision = 10 * precision + (c - '0');
    } else if (c == '*') {
      // A negative one counts as none, and is as good as a huge one.
      if (precision == 0)
        precision = uint(values[argument]);
      argument++;
    } else if (!(c == 'h' | c == 'l' | c == 'L' | c == 'j' | c == 'z' | c == 't' | c == '-' |
                 c == '+' | c == ' ' | c == '#')) {
      in_conversion = false;
      if (c == 's')
        limits[argument] = min(precision, WHOLE_TEXT);
      argument += uint(c != '%');
    }
  }
}

// Whether the ring has room for a record, which is then set aside.
bool admit(uint64_t ring, uint size) {
  uint freed = load4_volatile(ring + RING_FREED);
  if (size <= 1024) {
    if (device_add(ring + RING_ADMITTED, size) + size - freed <= RING_WORDS)
      return true;
    device_sub(ring + RING_ADMITTED, size);
    return false;
  }
  // Many long records at once could carry the counter all the way round, so they add only what fits.
  // Few of them do, which keeps this loop short.
  uint seen = device_load(ring + RING_ADMITTED, 0u);
  while (seen + size - freed <= RING_WORDS) {
    uint found = device_cmpxchg(ring + RING_ADMITTED, seen, seen + size);
    if (found == seen)
      return true;
    seen = found;
  }
  return false;
}

// `values` has the format and then the arguments. Returns 0, or -1 if the ring is full.
uint print<let N : int, let W : int>(uint64_t ring, uint64_t values[N], bool has_pointers,
                                     __ref uint private_words[W]) {
  uint limits[N];
  for (uint i = 0; i < N; i++)
    limits[i] = i == 0 ? WHOLE_TEXT : NO_TEXT;
  if (has_pointers)
    find_texts(values, limits, private_words);

  // The first pass has a size of 0, and so only counts. One loop does both, as drivers inline it all.
  uint start = 0, size = 0;
  for (uint pass = 0; pass < 2; pass++) {
    uint count = 1;
    for (uint i = 0; i < N; i++) {
      uint limit = limits[i], taken = 0;
      uint64_t value = values[i];
      bool goes_on = limit != NO_TEXT;
      do {
        uint64_t word = limit == NO_TEXT ? value : 0ull;
        for (uint shift = 0; goes_on & shift < 64; shift += 8) {
          uint c = 0;
          if (taken < limit)
            c = character(value == 0 ? NULL_TEXT : value, taken++, private_words);
          word |= uint64_t(c) << shift;
          goes_on = c != 0;
        }
        if (count < size)
          store8(ring + RING_START + 8 * ((start + count) % RING_WORDS), uint2(uint(word), uint(word >> 32)));
        count++;
      } while (goes_on);
    }
    if (pass == 0) {
      if (!admit(ring, count)) {
        device_add(ring + RING_DROPPED, 1u);
        return 0xffffffff;
      }
      size = count;
      start = device_add(ring + RING_RESERVED, size);
      store8(ring + RING_START + 8 * (start % RING_WORDS), uint2(size, 0));
    }
  }
  return 0;
}

// The bits of doubles, made with integers alone.

// The nearest to `magnitude` times 2 to the `scale`, which has to be zero or a normal number.
uint64_t double_bits(uint is_negative, uint64_t magnitude, int scale) {
  uint64_t sign = uint64_t(is_negative) << 63;
  if (magnitude == 0)
    return sign;
  uint zeros = uint(ctlz(magnitude));
  uint64_t top = magnitude << zeros;
  uint rounds_up = ((uint(top) & 0x7ff) + (uint(top) >> 11 & 1) + 0x3ff) >> 11;
  // The leading one adds itself to the exponent.
  return sign + (uint64_t(uint(1022 + 63 + scale) - zeros) << 52) + (top >> 11) + rounds_up;
}

uint64_t __offload_vk_double_of_float(float x) {
  uint bits = asuint(x), exponent = bits >> 23 & 0xff, fraction = bits & 0x7fffff;
  if (exponent == 0xff)
    return uint64_t(bits >> 31 << 11 | 0x7ff) << 52 | uint64_t(fraction) << 29;
  uint64_t magnitude = fraction | uint(exponent != 0) << 23;
  return double_bits(bits >> 31, magnitude, int(max(exponent, 1u)) - 150);
}

uint64_t __offload_vk_double_of_unsigned(uint64_t x) { return double_bits(0, x, 0); }

uint64_t __offload_vk_double_of_signed(uint64_t x) {
  uint64_t ones = uint64_t(int64_t(x) >> 63);
  return double_bits(uint(x >> 63), (x ^ ones) - ones, 0);
}
