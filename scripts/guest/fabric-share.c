// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * fabric-share FOLDER TRIGGER: keeps a node's view of the shared folder fresh.
 *
 * The kernel trusts what virtiofsd has told it about a file for a second. That
 * makes listings fast, but a program would read a file only as far as its old
 * size if another node had just written more. So this daemon has the kernel ask
 * again whenever a file is opened, as an NFS client does.
 *
 * Opening the file TRIGGER, which any user may do, refreshes the whole folder.
 */
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdbool.h>
#include <string.h>
#include <sys/fanotify.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

static void refresh_file(int dirfd, const char *path)
{
    struct statx unused;

    /* An error is for the program that uses the file to meet. */
    statx(dirfd, path, AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_BASIC_STATS,
          &unused);
}

static void refresh_open_files(const char *folder)
{
    size_t length = strlen(folder);
    char target[PATH_MAX];
    glob_t links;

    if (glob("/proc/[0-9]*/fd/[0-9]*", GLOB_NOSORT, NULL, &links)) {
        return;
    }
    for (size_t i = 0; i < links.gl_pathc; i++) {
        ssize_t size = readlink(links.gl_pathv[i], target, sizeof(target));

        if (size > (ssize_t)length && !memcmp(target, folder, length)) {
            refresh_file(AT_FDCWD, links.gl_pathv[i]);
        }
    }
    globfree(&links);
}

static void refresh_folder(const char *folder)
{
    int context = fspick(AT_FDCWD, folder, FSPICK_CLOEXEC);

    /* A remount that changes nothing forgets every file that is not in use. */
    if (context >= 0) {
        fsconfig(context, FSCONFIG_CMD_RECONFIGURE, NULL, NULL, 0);
        close(context);
    }
    refresh_file(AT_FDCWD, folder);
    refresh_open_files(folder);
}

static bool is_file(int fd, const struct stat *file)
{
    struct statx found;

    return !statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO,
                  &found) &&
           found.stx_ino == file->st_ino &&
           makedev(found.stx_dev_major, found.stx_dev_minor) == file->st_dev;
}

/* The program that opens a file waits until its event has been answered. */
static void serve(int group, const char *folder, const struct stat *trigger)
{
    struct fanotify_event_metadata event;
    struct fanotify_response response = { .response = FAN_ALLOW };

    if (read(group, &event, sizeof(event)) != sizeof(event) || event.fd < 0) {
        return;
    }
    if (is_file(event.fd, trigger)) {
        refresh_folder(folder);
    } else {
        refresh_file(event.fd, "");
    }
    response.fd = event.fd;
    if (write(group, &response, sizeof(response)) < 0 && errno != ENOENT) {
        err(1, "cannot answer the kernel");
    }
    close(event.fd);
}

int main(int argc, char **argv)
{
    struct stat trigger;
    int group;

    if (argc != 3) {
        errx(2, "usage: fabric-share FOLDER TRIGGER");
    }
    group = fanotify_init(FAN_CLASS_CONTENT, O_RDONLY | O_NONBLOCK);
    if (group < 0 || stat(argv[2], &trigger) ||
        fanotify_mark(group, FAN_MARK_ADD, FAN_OPEN_PERM, AT_FDCWD, argv[2]) ||
        fanotify_mark(group, FAN_MARK_ADD | FAN_MARK_FILESYSTEM, FAN_OPEN_PERM,
                      AT_FDCWD, argv[1]) ||
        daemon(0, 0)) {
        err(1, "cannot watch %s", argv[1]);
    }
    for (;;) {
        serve(group, argv[1], &trigger);
    }
}
