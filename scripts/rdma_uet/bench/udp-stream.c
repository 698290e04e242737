/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What the host's loopback UDP path can do, which bounds any card whose wire
 * it is.
 *
 *   udp-stream bandwidth BYTES SECONDS    prints the MiB/s that arrived, at one
 *                                         datagram for each system call
 *   udp-stream gso BYTES SECONDS          the same, with GSO and GRO
 *   udp-stream latency BYTES SECONDS      prints the median one-way time in us
 */

#include <arpa/inet.h>
#include <err.h>
#include <netinet/udp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MAX_FRAME     65507
#define MAX_SECONDS   60
#define MAX_SAMPLES   (1 << 22)
#define SOCKET_BUFFER (4 << 20)
/* What every kernel with UDP_SEGMENT takes in one call. */
#define MAX_SEGMENTS 64
/* Silence for this long means that the peer has failed. */
#define SILENCE_SECONDS 30

static char frame[MAX_FRAME];

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static int open_end(struct sockaddr_in *address)
{
    const struct timeval silence = { .tv_sec = SILENCE_SECONDS };
    const int size = SOCKET_BUFFER;
    socklen_t length = sizeof(*address);
    int fd = socket(AF_INET, SOCK_DGRAM, 0);

    *address = (struct sockaddr_in){
        .sin_family = AF_INET,
        .sin_addr.s_addr = htonl(INADDR_LOOPBACK),
    };
    if (fd < 0 || bind(fd, (struct sockaddr *)address, length) ||
        getsockname(fd, (struct sockaddr *)address, &length) ||
        (setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &size, sizeof(size)) &&
         setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &size, sizeof(size))) ||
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

static size_t get(int fd)
{
    ssize_t size = recv(fd, frame, sizeof(frame), 0);

    if (size < 0) {
        err(EXIT_FAILURE, "recv");
    }
    return size;
}

/* Returns how many bytes to send at a time. */
static size_t enable_gso(const int ends[2], int size)
{
    const int on = 1;

    if (setsockopt(ends[0], SOL_UDP, UDP_GRO, &on, sizeof(on)) ||
        setsockopt(ends[1], SOL_UDP, UDP_SEGMENT, &size, sizeof(size))) {
        err(EXIT_FAILURE, "UDP GSO and GRO");
    }
    return (size_t)size * MIN(MAX_FRAME / size, MAX_SEGMENTS);
}

/* The child floods or echoes until its parent ends it. */
static pid_t start_peer(int fd, size_t size, bool echo)
{
    pid_t parent = getpid(), peer = fork();

    if (peer < 0) {
        err(EXIT_FAILURE, "fork");
    }
    if (peer) {
        return peer;
    }
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent) {
        exit(EXIT_FAILURE);
    }
    for (;;) {
        put(fd, echo ? get(fd) : size);
    }
}

/* Frames that the kernel dropped do not count. */
static double measure_bandwidth(int fd, double seconds)
{
    double first, last, bytes = 0;

    get(fd);
    first = now();
    do {
        bytes += get(fd);
        last = now();
    } while (last < first + seconds);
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
        get(fd);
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
    bool gso = argc == 4 && !strcmp(argv[1], "gso");
    double seconds;
    size_t size;
    int ends[2];
    pid_t peer;

    if (argc != 4 || (!latency && !gso && strcmp(argv[1], "bandwidth") != 0)) {
        errx(2, "usage: udp-stream bandwidth|gso|latency BYTES SECONDS");
    }
    size = MAX(parse(argv[2], MAX_FRAME), 1);
    seconds = parse(argv[3], MAX_SECONDS);
    open_cable(ends);

    peer = start_peer(ends[1], gso ? enable_gso(ends, size) : size, latency);
    printf("%f\n", latency ? measure_latency(ends[0], size, seconds) :
                             measure_bandwidth(ends[0], seconds));
    kill(peer, SIGKILL);
    waitpid(peer, NULL, 0);
    return EXIT_SUCCESS;
}
