/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What the host's loopback UDP path can do with one frame per system call,
 * which bounds any card whose wire it is.
 *
 *   udp-stream bandwidth BYTES SECONDS    prints the MiB/s that arrived
 *   udp-stream latency BYTES SECONDS      prints the median one-way time in us
 */

#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MAX_FRAME     65507
#define MAX_SECONDS   60
#define MAX_SAMPLES   (1 << 22)
#define SOCKET_BUFFER (4 << 20)
/* Silence for this long means that the peer has finished. */
#define SILENCE_US 500000

static char frame[MAX_FRAME];

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static int open_end(struct sockaddr_in *address)
{
    const struct timeval silence = { .tv_usec = SILENCE_US };
    const int size = SOCKET_BUFFER;
    socklen_t length = sizeof(*address);
    int fd = socket(AF_INET, SOCK_DGRAM, 0);

    *address = (struct sockaddr_in){
        .sin_family = AF_INET,
        .sin_addr.s_addr = htonl(INADDR_LOOPBACK),
    };
    if (fd < 0 || bind(fd, (struct sockaddr *)address, length) ||
        getsockname(fd, (struct sockaddr *)address, &length) ||
        setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &size, sizeof(size)) ||
        setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &silence, sizeof(silence))) {
        err(EXIT_FAILURE, "socket");
    }
    return fd;
}

static void open_cable(int ends[2])
{
    struct sockaddr_in address[2];

    ends[0] = open_end(&address[0]);
    ends[1] = open_end(&address[1]);
    for (int i = 0; i < 2; i++) {
        if (connect(ends[i], (struct sockaddr *)&address[!i],
                    sizeof(address[0]))) {
            err(EXIT_FAILURE, "connect");
        }
    }
}

static void put(int fd, size_t size)
{
    if (send(fd, frame, size, 0) < 0) {
        err(EXIT_FAILURE, "send");
    }
}

/* Returns false on silence. */
static bool get(int fd)
{
    if (recv(fd, frame, sizeof(frame), 0) >= 0) {
        return true;
    }
    if (errno != EAGAIN) {
        err(EXIT_FAILURE, "recv");
    }
    return false;
}

static void flood(int fd, size_t size, double seconds)
{
    const double end = now() + seconds;

    while (now() < end) {
        put(fd, size);
    }
}

static void echo(int fd, size_t size)
{
    while (get(fd)) {
        put(fd, size);
    }
}

/* Frames that the kernel dropped do not count. */
static double measure_bandwidth(int fd, size_t size)
{
    double first, last, bytes = 0;

    get(fd);
    first = last = now();
    while (get(fd)) {
        bytes += size;
        last = now();
    }
    if (last == first) {
        errx(EXIT_FAILURE, "nothing arrived");
    }
    return bytes / (last - first) / (1 << 20);
}

static int compare(const void *left, const void *right)
{
    const double *a = left, *b = right;

    return (*a > *b) - (*a < *b);
}

static double measure_latency(int fd, size_t size, double seconds)
{
    static double samples[MAX_SAMPLES];
    const double end = now() + seconds;
    size_t count = 0;

    do {
        double start = now();

        put(fd, size);
        if (!get(fd)) {
            errx(EXIT_FAILURE, "no answer");
        }
        samples[count++] = now() - start;
    } while (now() < end && count < MAX_SAMPLES);
    qsort(samples, count, sizeof(samples[0]), compare);
    return samples[count / 2] / 2 * 1e6;
}

static double parse(const char *text, double highest)
{
    char *end;
    double value = strtod(text, &end);

    if (*end || !(value > 0 && value <= highest)) {
        errx(2, "'%s' is not a number above 0 and up to %g", text, highest);
    }
    return value;
}

int main(int argc, char **argv)
{
    bool latency = argc == 4 && !strcmp(argv[1], "latency");
    double seconds;
    size_t size;
    int ends[2];
    pid_t peer;

    if (argc != 4 || (!latency && strcmp(argv[1], "bandwidth") != 0)) {
        errx(2, "usage: udp-stream bandwidth|latency BYTES SECONDS");
    }
    size = parse(argv[2], MAX_FRAME);
    seconds = parse(argv[3], MAX_SECONDS);
    open_cable(ends);

    peer = fork();
    if (peer < 0) {
        err(EXIT_FAILURE, "fork");
    }
    if (peer == 0) {
        if (latency) {
            echo(ends[1], size);
        } else {
            flood(ends[1], size, seconds);
        }
        return EXIT_SUCCESS;
    }
    printf("%f\n", latency ? measure_latency(ends[0], size, seconds) :
                             measure_bandwidth(ends[0], size));
    waitpid(peer, NULL, 0);
    return EXIT_SUCCESS;
}
