/* Stands in for a Slurm command, and writes all that it inherited to the file "report". */

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static void print_all(FILE *report, const char *kind, char **words) {
    for (; *words; words++) {
        fprintf(report, "%s ", kind);
        for (unsigned char *byte = (unsigned char *)*words; *byte; byte++)
            fprintf(report, *byte >= ' ' && *byte <= '~' && *byte != '%' ? "%c" : "%%%02X", *byte);
        fputc('\n', report);
    }
}

int main(int argc, char **argv, char **envp) {
    (void)argc;
    /* Before the report takes a descriptor of its own. */
    int is_open[256];
    for (int fd = 0; fd < 256; fd++) is_open[fd] = fcntl(fd, F_GETFD) != -1;

    FILE *report = fopen("report", "w");
    if (!report) return 99;
    fprintf(report, "pid %d\numask %03o\n", getpid(), umask(0));
    for (int fd = 0; fd < 256; fd++)
        if (is_open[fd]) fprintf(report, "open %d\n", fd);

    sigset_t mask;
    sigprocmask(SIG_BLOCK, NULL, &mask);
    for (int number = 1; number <= SIGRTMAX; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            fprintf(report, "ignored %d\n", number);
        if (sigismember(&mask, number) == 1) fprintf(report, "blocked %d\n", number);
    }

    print_all(report, "argument", argv);
    print_all(report, "variable", envp);
    return fclose(report) ? 99 : 0;
}
