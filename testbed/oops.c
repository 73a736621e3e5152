/* A kernel module for the board's Linux. Each read of /proc/oops is an oops that kills only the reader.
 *
 * It declares the little that it needs, which saves fetching the kernel's headers. It has no version
 * either, so the kernel notes a forced load. `faulty-board` defines INIT_OFFSET. */

struct sensor {
    long id, value;
};

/* Not a module parameter, whose lock would stay held after the first oops. */
void *proc_create_single_data(const char *name, unsigned short mode, void *parent, int (*show)(void *, void *),
                              void *data);

static struct sensor *volatile sensor;

static long oops_read_sensor(void) {
    return sensor->value; /* faults here */
}

static int oops_show(void *file, void *position) {
    (void)file, (void)position;
    return oops_read_sensor() < 0; /* calls the driver */
}

static int oops_init(void) { return proc_create_single_data("oops", 0400, 0, oops_show, 0) ? 0 : -1; }

enum { NAME_OFFSET = 24 };

/* The kernel's `struct module`, with room to spare. */
__attribute__((section(".gnu.linkonce.this_module"), aligned(64))) struct {
    char before_name[NAME_OFFSET];
    char name[INIT_OFFSET - NAME_OFFSET];
    int (*init)(void);
    char rest[2048];
} __this_module = {.name = "oops", .init = oops_init};

__attribute__((section(".modinfo"), used)) static const char information[] = "name=oops";

/* The loader of arm64 insists on these sections, which it fills itself. */
__asm__(".irp name, .plt, .init.plt, .text.ftrace_trampoline\n"
        ".pushsection \\name, \"ax\"\n.byte 0\n.popsection\n"
        ".endr");
