// One program for all the cases, since most of a build's time goes to reading the C++ library.
#include "launch.h"

#include "cooperation.h"
#include "language.h"
#include "numbers.h"
