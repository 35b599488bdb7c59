/* functions-run PROGRAM [ARGUMENT...] <FUNCTIONS
 *
 * Each line of FUNCTIONS has the address and the name of a function in PROGRAM, which is static, at a fixed
 * address, and for x86-64. Prints the names of those that run, in the order of their first calls. The
 * program must end in an exec, and is killed there, before the next one starts. */

#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

enum { BREAKPOINT = 0xCC, MOST_FUNCTIONS = 1 << 20 };

static struct function {
    unsigned long address;
    unsigned char first_byte;
    char *name;
} functions[MOST_FUNCTIONS];

static unsigned char replace_byte(pid_t child, unsigned long address, unsigned char byte) {
    long word = ptrace(PTRACE_PEEKTEXT, child, address, NULL);
    if (ptrace(PTRACE_POKETEXT, child, address, (word & ~0xFFL) | byte) != 0) err(1, "cannot write at %lx", address);
    return word & 0xFF;
}

static int wait_for_trap(pid_t child) {
    int status;
    if (waitpid(child, &status, 0) < 0 || !WIFSTOPPED(status) || WSTOPSIG(status) != SIGTRAP)
        errx(1, "the program did not reach an exec");
    return status;
}

int main(int argc, char **argv) {
    if (argc < 2) errx(2, "usage: functions-run PROGRAM [ARGUMENT...] <FUNCTIONS");
    pid_t child = fork();
    if (child < 0) err(1, "fork");
    if (child == 0) {
        if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) != 0) err(1, "ptrace");
        execv(argv[1], argv + 1);
        err(1, "%s", argv[1]);
    }
    wait_for_trap(child);
    if (ptrace(PTRACE_SETOPTIONS, child, NULL, PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL) != 0) err(1, "ptrace");

    struct function *end = functions;
    while (end < functions + MOST_FUNCTIONS && scanf("%lx %ms", &end->address, &end->name) == 2) {
        end->first_byte = replace_byte(child, end->address, BREAKPOINT);
        /* Of several names for one address, the first is enough. */
        if (end->first_byte != BREAKPOINT) end++;
    }

    for (;;) {
        ptrace(PTRACE_CONT, child, NULL, NULL);
        if (wait_for_trap(child) >> 16 == PTRACE_EVENT_EXEC) return 0;
        struct user_regs_struct registers;
        ptrace(PTRACE_GETREGS, child, NULL, &registers);
        /* The breakpoint has run, and the function's own first instruction takes its place. */
        registers.rip--;
        struct function *function = functions;
        while (function < end && function->address != registers.rip) function++;
        if (function == end) errx(1, "the program stopped at %llx, where no function starts", registers.rip);
        puts(function->name);
        replace_byte(child, function->address, function->first_byte);
        ptrace(PTRACE_SETREGS, child, NULL, &registers);
    }
}
