/* The least that any wrapper costs: a static program that only execs. */

#include <unistd.h>

int main(int argc, char **argv) {
    (void)argc;
    execv("/bin/true", argv);
    return 127;
}
