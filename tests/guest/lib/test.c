// SPDX-License-Identifier: GPL-2.0-or-later
/* Cases, checks and the side channel. */
#include "test.h"

#include <ctype.h>
#include <netinet/tcp.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "net.h"

#define CASE_SECONDS 60
#define SIDE_CHANNEL_PORT "18600"

/* Shared with the case's process, to tell how far it got if it is killed. */
static struct place {
	const char *file;
	int line;
} *last_check;

static int peer_fd = -1;

void test_equal(long long actual, long long expected, const char *text,
		const char *file, int line)
{
	if (actual != expected) {
		printf("%s:%d: %s is %lld (%#llx), expected %lld (%#llx); errno: %m\n",
		       file, line, text, actual, actual, expected, expected);
		exit(EXIT_FAILURE);
	}
	if (last_check && !strstr(file, "/lib/"))
		*last_check = (struct place){ file, line };
}

void *test_pointer(void *pointer, const char *text, const char *file, int line)
{
	test_equal(!!pointer, true, text, file, line);
	return pointer;
}

int test_descriptor(int fd, const char *text, const char *file, int line)
{
	if (fd < 0)
		test_equal(fd, 0, text, file, line);
	return fd;
}

const char *fabric_setting(const char *name, int port)
{
	char variable[32];

	snprintf(variable, sizeof(variable), "FABRIC_%s%s", name,
		 port == 2 ? "2" : "");
	return test_pointer(getenv(variable), variable, __FILE__, __LINE__);
}

int test_rank(void)
{
	return atoi(fabric_setting("RANK", 1));
}

void peer_write(const void *data, size_t size)
{
	check_eq(send(peer_fd, data, size, MSG_NOSIGNAL), size);
}

bool peer_read(void *data, size_t size)
{
	return recv(peer_fd, data, size, MSG_WAITALL) == (ssize_t)size;
}

bool peer_has_written(void)
{
	char byte;

	return recv(peer_fd, &byte, 1, MSG_PEEK | MSG_DONTWAIT) >= 0;
}

void peer_exchange(const void *mine, void *theirs, size_t size)
{
	peer_write(mine, size);
	check(peer_read(theirs, size));
}

void peer_sync(void)
{
	char token = 0;

	peer_exchange(&token, &token, sizeof(token));
}

void peer_open(void)
{
	static struct addrinfo *address;
	static int listener = -1;
	int on = 1;

	if (!address) {
		bool two_ports = getenv("FABRIC_NETDEV2");

		address = tcp_address(two_ports ? "node0-2" : "node0",
				      SIDE_CHANNEL_PORT);
		if (!test_rank())
			listener = tcp_listen(address);
		free(shell("fabric-barrier"));
	}

	if (listener >= 0)
		peer_fd = must_fd(accept4(listener, NULL, NULL, SOCK_CLOEXEC));
	else
		peer_fd = tcp_connect(address);
	check_eq(setsockopt(peer_fd, SOL_TCP, TCP_NODELAY, &on, sizeof(on)), 0);
	peer_sync();
}

/* Keeps this node's QPs alive for as long as the other's may need them. */
static void await_peer_end(void)
{
	char extra;

	shutdown(peer_fd, SHUT_WR);
	check(!peer_read(&extra, sizeof(extra)));
}

static bool passes(void (*run)(void))
{
	bool paired = atoi(fabric_setting("SIZE", 1)) > 1;
	int status;
	pid_t child;

	if (paired)
		peer_open();
	*last_check = (struct place){ "the start", 0 };
	child = fork();
	if (!child) {
		alarm(CASE_SECONDS);
		run();
		if (paired)
			await_peer_end();
		exit(EXIT_SUCCESS);
	}

	if (paired)
		close(peer_fd);
	check_eq(waitpid(child, &status, 0), child);
	if (WIFSIGNALED(status))
		printf("%s, after %s:%d\n", strsignal(WTERMSIG(status)),
		       last_check->file, last_check->line);
	return !status;
}

/* Each line has a case's name, or a prefix of whole parts. */
static bool listed(const char *name, const char *line)
{
	while (*line) {
		size_t length = strcspn(line, "\n");

		if (!strncmp(name, line, length) &&
		    (!name[length] || name[length] == '/'))
			return true;
		line += length + !!line[length];
	}
	return false;
}

static bool wanted(const char *name)
{
	const char *chosen = getenv("SCENARIO_CASES") ?: "";

	return (!*chosen || listed(name, chosen)) &&
	       !listed(name, getenv("SCENARIO_LEFT_OUT") ?: "");
}

int test_run(const char *group, const struct test_case *cases, size_t count,
	     void (*partner)(void))
{
	void *shared = mmap(NULL, sizeof(*last_check), PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	check(shared != MAP_FAILED);
	last_check = shared;
	setlinebuf(stdout);

	for (size_t i = 0; i < count; i++) {
		char name[128];
		bool ok;

		snprintf(name, sizeof(name), "%s/%s", group, cases[i].name);
		if (!wanted(name))
			continue;
		ok = passes(partner && test_rank() ? partner : cases[i].run);
		/* The output of the case may have left a line unfinished. */
		printf("\n%s %s\n", ok ? "ok" : "not ok", name);
	}
	return EXIT_SUCCESS;
}

static char *read_all(FILE *file)
{
	char *text = NULL;
	size_t size = 0;

	if (getdelim(&text, &size, '\0', file) >= 0)
		return text;
	free(text);
	return must(strdup(""));
}

char *shell(const char *format, ...)
{
	char *command, *output;
	va_list arguments;
	FILE *stream;

	va_start(arguments, format);
	check(vasprintf(&command, format, arguments) >= 0);
	va_end(arguments);

	stream = must(popen(command, "r"));
	output = read_all(stream);
	test_equal(pclose(stream), 0, command, __FILE__, __LINE__);
	free(command);
	return output;
}

char *read_text(const char *format, ...)
{
	va_list arguments;
	char *path, *text;
	FILE *file;

	va_start(arguments, format);
	check(vasprintf(&path, format, arguments) >= 0);
	va_end(arguments);

	file = test_pointer(fopen(path, "r"), path, __FILE__, __LINE__);
	text = read_all(file);
	fclose(file);
	free(path);
	return text;
}

uint64_t number_after(const char *text, const char *name)
{
	for (const char *at = strstr(text, name); at;
	     at = strstr(at + 1, name)) {
		const char *end = at + strlen(name);

		if ((at == text || isspace(at[-1])) &&
		    (*end == ' ' || *end == ':'))
			return strtoull(end + 1, NULL, 10);
	}
	printf("no %s in: %s\n", name, text);
	exit(EXIT_FAILURE);
}

void *map_pages(size_t size, int flags)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);

	check(memory != MAP_FAILED);
	return memory;
}

static uint8_t pattern_byte(size_t index, uint32_t seed)
{
	uint32_t mixed = (index + 1) * 0x9e3779b1U + seed * 0x85ebca6bU;

	return ((mixed ^ mixed >> 15) * 0xc2b2ae35U) >> 24;
}

void pattern_fill(void *data, size_t size, uint32_t seed)
{
	uint8_t *bytes = data;

	for (size_t i = 0; i < size; i++)
		bytes[i] = pattern_byte(i, seed);
}

bool pattern_matches(const void *data, size_t size, uint32_t seed)
{
	const uint8_t *bytes = data;

	for (size_t i = 0; i < size; i++)
		if (bytes[i] != pattern_byte(i, seed))
			return false;
	return true;
}
