// Finds the files that were built or installed with this program.
#pragma once

// `name` beside the program, else in `folder`, which is relative to the program's. Gives NULL if it is in neither.
char *companion_find(const char *name, const char *folder);
