/* Keeps constructors and destructors out of the arrays that the loader would run. */
SECTIONS {
  .offload_init : ALIGN(8) {
    __offload_init_start = .;
    KEEP(*(SORT_BY_INIT_PRIORITY(.init_array.*)))
    KEEP(*(.init_array))
    __offload_init_end = .;
    __offload_fini_start = .;
    KEEP(*(SORT_BY_INIT_PRIORITY(.fini_array.*)))
    KEEP(*(.fini_array))
    __offload_fini_end = .;
  }
}
INSERT BEFORE .data;

/* No symbol of one program can stand in for another's. */
VERSION { { local: *; }; }
