/* A static program in two versions. The second has one more function, message and variable, which moves
 * nearly all of the C library's code and data. */
#include <glob.h>
#include <regex.h>
#include <stdio.h>
#include <time.h>

#if VERSION == 2
static int counted;

static void report(void) {
    printf("%d of the names matched the pattern\n", counted);
}
#endif

int main(int argc, char **argv) {
    regex_t pattern;
    glob_t found;
    char day[32];
    time_t now = time(NULL);

    strftime(day, sizeof day, "%F", localtime(&now));
    printf("version %d\n", VERSION);
    if (argc != 3 || regcomp(&pattern, argv[1], REG_EXTENDED) || glob(argv[2], GLOB_NOCHECK, NULL, &found))
        return 0;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        if (regexec(&pattern, found.gl_pathv[i], 0, NULL, 0))
            continue;
        printf("%s %s\n", day, found.gl_pathv[i]);
#if VERSION == 2
        counted++;
#endif
    }
#if VERSION == 2
    report();
#endif
    return 0;
}
