/* timer ROUNDS STATUS FILE...
 *
 * Each FILE holds a command, one word to a line. Runs them in turn, ROUNDS times, so that all suffer
 * alike from whatever else the machine does. Each must exit with STATUS. Prints a line for each:
 * its median time in microseconds, and its peak resident size in KiB. */

#include <err.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>

extern char **environ;

struct command {
    char **words;
    double *times;
    long peak;
};

static void *allocate(size_t count, size_t size) {
    void *memory = calloc(count, size);
    if (!memory) err(1, "calloc");
    return memory;
}

static char **read_words(const char *name) {
    FILE *file = fopen(name, "r");
    char *text = NULL;
    size_t capacity = 0, count = 0;
    if (!file || getdelim(&text, &capacity, '\0', file) < 0) err(1, "%s", name);
    fclose(file);
    char **words = allocate(strlen(text) + 1, sizeof *words);
    for (char *word = strtok(text, "\n"); word; word = strtok(NULL, "\n")) words[count++] = word;
    return words;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e6 + time.tv_nsec / 1e3;
}

static int ascending(const void *one, const void *other) {
    double difference = *(const double *)one - *(const double *)other;
    return (difference > 0) - (difference < 0);
}

int main(int argc, char **argv) {
    if (argc < 4 || atoi(argv[1]) < 1) errx(2, "usage: timer ROUNDS STATUS FILE...");
    int rounds = atoi(argv[1]), expected = atoi(argv[2]), count = argc - 3;
    struct command *commands = allocate(count, sizeof *commands);
    for (int i = 0; i < count; i++)
        commands[i] = (struct command){read_words(argv[i + 3]), allocate(rounds, sizeof(double)), 0};

    posix_spawn_file_actions_t quiet;
    posix_spawn_file_actions_init(&quiet);
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = 0; fd < 3; fd++) posix_spawn_file_actions_adddup2(&quiet, null, fd);

    for (int round = 0; round < rounds; round++) {
        for (int turn = 0; turn < count; turn++) {
            /* Nobody is always first. */
            int i = (round + turn) % count, status;
            struct command *command = &commands[i];
            struct rusage usage;
            pid_t pid;
            double start = now();
            if (posix_spawn(&pid, command->words[0], &quiet, NULL, command->words, environ) != 0 ||
                wait4(pid, &status, 0, &usage) < 0 || !WIFEXITED(status) || WEXITSTATUS(status) != expected)
                errx(1, "the command in %s did not exit with %d", argv[i + 3], expected);
            command->times[round] = now() - start;
            if (usage.ru_maxrss > command->peak) command->peak = usage.ru_maxrss;
        }
    }
    for (int i = 0; i < count; i++) {
        qsort(commands[i].times, rounds, sizeof(double), ascending);
        printf("%.0f %ld\n", commands[i].times[rounds / 2], commands[i].peak);
    }
    return 0;
}
