#include_next <math.h>

#include "offload/more_math.h"
