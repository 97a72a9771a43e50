/* Entries for C++, where only the compiler knows a kernel's parameter types. The rewriter puts the
 * body in a local class, so that each instance of a template gets an entry of its own. */

template <unsigned... __I> struct __offload_indices {};
template <unsigned __N, unsigned... __I>
struct __offload_count : __offload_count<__N - 1, __N - 1, __I...> {};
template <unsigned... __I> struct __offload_count<0, __I...> {
  typedef __offload_indices<__I...> __indices;
};

/* A reference travels as a pointer. */
template <class __T> struct __offload_argument {
  typedef __T __stored;
  __OFFLOAD_INLINE __T &__at(const char *__place) { return *(__T *)__place; }
};
template <class __T> struct __offload_argument<__T &> {
  typedef __T *__stored;
  __OFFLOAD_INLINE __T &__at(const char *__place) { return **(__T **)__place; }
};

/* Parameters as they lie in a C struct, from the offset `__From` on. */
template <__offload_u64 __From, class... __A> struct __offload_layout {
  static constexpr __offload_u64 __end = __From, __alignment = 1;
  static constexpr __offload_u64 __field(unsigned) { return 0; }
};
template <__offload_u64 __From, class __T, class... __A>
struct __offload_layout<__From, __T, __A...> {
  struct __member {
    typename __offload_argument<__T>::__stored __value;
  };
  static constexpr __offload_u64 __own = __alignof__(__member);
  static constexpr __offload_u64 __offset = (__From + __own - 1) / __own * __own;
  typedef __offload_layout<__offset + sizeof(__member), __A...> __rest;
  static constexpr __offload_u64 __end = __rest::__end;
  static constexpr __offload_u64 __alignment =
      __own > __rest::__alignment ? __own : __rest::__alignment;
  /* Offsets and sizes in turn. */
  static constexpr __offload_u64 __field(unsigned __n) {
    return __n == 0 ? __offset : __n == 1 ? sizeof(__member) : __rest::__field(__n - 2);
  }
};

template <class __K, class __Indices, class... __A> struct __offload_entry;
template <class __K, unsigned... __I, class... __A>
struct __offload_entry<__K, __offload_indices<__I...>, __A...> {
  typedef __offload_layout<0, __A...> __layout;
  template <unsigned __N> struct __field {
    enum : __offload_u64 { __value = __layout::__field(__N) };
  };

  static void __call(const void *__arguments) {
    __K::__offload_body(
        __offload_argument<__A>::__at((const char *)__arguments + __field<2 * __I>::__value)...);
  }

  __OFFLOAD_FUNCTIONS(__, __call, __layout::__end, __layout::__alignment, __K::__offload_on_stacks)

  struct __described {
    struct __offload_outline __outline;
    __offload_u64 __parameters[sizeof...(__A) + 1][2];
  };
  static const __described __offload_described;
};

template <class __K, unsigned... __I, class... __A>
const typename __offload_entry<__K, __offload_indices<__I...>, __A...>::__described
    __offload_entry<__K, __offload_indices<__I...>, __A...>::__offload_described = {
        {__OFFLOAD_START(__, __call), __K::__offload_definition, __K::__offload_most_items,
         __layout::__alignment, sizeof...(__A)},
        {{__field<2 * __I>::__value, __field<2 * __I + 1>::__value}...}};

template <class __K, class... __A>
__OFFLOAD_INLINE const void *__offload_describe(void (*)(__A...)) {
  typedef typename __offload_count<sizeof...(__A)>::__indices __indices;
  return &__offload_entry<__K, __indices, __A...>::__offload_described;
}
