// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Runs an unprivileged command in an Ultra Ethernet job.  See uet-job(1). */
#include "job-server.h"

#include <fcntl.h>
#include <getopt.h>
#include <grp.h>
#include <netdb.h>
#include <pwd.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#define MAX_JOB_ID 0xffffff
#define MAX_GIDS 1024
#define MAX_PROCS 1024
/* The kernel waits a second for a neighbour, which may still be starting. */
#define RESOLVE_ATTEMPTS 10

#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127
#define EXIT_SIGNALLED 128

struct options {
	const char *device;
	const char *user;
	char *hosts;
	uint32_t id;
	uint32_t qpn;
	int port;
	int rank; /* among the hosts */
	int procs;
	int family;
	enum uetdv_gid_type gid_type;
	bool counters;
};

struct members {
	union ibv_gid *gids;
	int size;
};

static const char usage[] =
	"usage: uet-job [OPTION...] -- COMMAND...\n"
	"Runs COMMAND, unprivileged, in an Ultra Ethernet job.  Start it on every host.\n"
	"\n"
	"  -H, --hosts LIST   the hosts in rank order, with commas (default: the fabric's)\n"
	"  -r, --rank N       this host's place in the list (default: by its address)\n"
	"  -n, --procs N      ranks on each host, with consecutive QP numbers (default 1)\n"
	"  -j, --id N         the JobID (default 1)\n"
	"  -q, --qpn N        the QP number of each host's first rank (default 0)\n"
	"  -e, --encap KIND   udp (the default) or ip\n"
	"  -4, -6             use IPv4 or IPv6\n"
	"  -d, --device NAME  the verbs device (default: the first rdma-uet device)\n"
	"  -p, --port N       its port (default 1)\n"
	"  -u, --user NAME    run COMMAND as this user (default: sudo's caller, or nobody)\n"
	"  -c, --counters     print the job's counters at the end\n"
	"  -h, --help\n";

static void parse_option(struct options *opts, int letter)
{
	switch (letter) {
	case 'H':
		opts->hosts = optarg;
		break;
	case 'r':
		opts->rank = parse_number(optarg, 0, INT32_MAX, "the rank");
		break;
	case 'n':
		opts->procs = parse_number(optarg, 1, MAX_PROCS,
					   "the number of ranks");
		break;
	case 'j':
		opts->id = parse_number(optarg, 0, MAX_JOB_ID, "the JobID");
		break;
	case 'q':
		opts->qpn = parse_number(optarg, 0, UINT32_MAX,
					 "the QP number");
		break;
	case 'e':
		if (strcmp(optarg, "udp") && strcmp(optarg, "ip"))
			die_usage(
				"the encapsulation must be udp or ip, not '%s'",
				optarg);
		opts->gid_type = strcmp(optarg, "ip") ? UETDV_GID_TYPE_UET_UDP :
							UETDV_GID_TYPE_UET_IP;
		break;
	case '4':
	case '6':
		opts->family = letter == '4' ? AF_INET : AF_INET6;
		break;
	case 'd':
		opts->device = optarg;
		break;
	case 'p':
		opts->port = parse_number(optarg, 1, UINT8_MAX, "the port");
		break;
	case 'u':
		opts->user = optarg;
		break;
	case 'c':
		opts->counters = true;
		break;
	case 'h':
		fputs(usage, stdout);
		exit(EXIT_SUCCESS);
	default:
		die_usage("try --help");
	}
}

static void parse_options(struct options *opts, int argc, char **argv)
{
	static const struct option names[] = {
		{ "hosts", required_argument, NULL, 'H' },
		{ "rank", required_argument, NULL, 'r' },
		{ "procs", required_argument, NULL, 'n' },
		{ "id", required_argument, NULL, 'j' },
		{ "qpn", required_argument, NULL, 'q' },
		{ "encap", required_argument, NULL, 'e' },
		{ "device", required_argument, NULL, 'd' },
		{ "port", required_argument, NULL, 'p' },
		{ "user", required_argument, NULL, 'u' },
		{ "counters", no_argument, NULL, 'c' },
		{ "help", no_argument, NULL, 'h' },
		{},
	};
	int letter;

	while ((letter = getopt_long(argc, argv, "+H:r:n:j:q:e:46d:p:u:ch",
				     names, NULL)) != -1)
		parse_option(opts, letter);
	if (optind == argc)
		die_usage("no command given; try --help");
	if ((opts->qpn + opts->procs - 1) & UETDV_QPN_UET_RESERVED_MASK ||
	    opts->qpn & UETDV_QPN_UET_RESERVED_MASK)
		die_usage("bits 24 to 30 of a QP number must be 0");
}

/* IPv4 addresses are mapped into IPv6, as GIDs are.  Sets an unset @family. */
static union ibv_gid look_up(const char *host, int *family)
{
	struct addrinfo hints = { .ai_family = *family }, *found;
	union ibv_gid gid = { .raw = { [10] = 0xff, 0xff } };
	int err = getaddrinfo(host, NULL, &hints, &found);

	if (err)
		die(0, "cannot look up '%s': %s", host, gai_strerror(err));

	*family = found->ai_family;
	if (*family == AF_INET)
		memcpy(&gid.raw[12],
		       &((struct sockaddr_in *)found->ai_addr)->sin_addr, 4);
	else
		memcpy(gid.raw,
		       &((struct sockaddr_in6 *)found->ai_addr)->sin6_addr, 16);
	freeaddrinfo(found);
	return gid;
}

static void add_member(struct members *members, const char *host, int *family)
{
	members->gids = need(reallocarray(members->gids, members->size + 1,
					  sizeof(*members->gids)),
			     "list the hosts");
	members->gids[members->size++] = look_up(host, family);
}

static struct members list_members(struct options *opts)
{
	const char *fabric_size = getenv("FABRIC_SIZE");
	struct members members = {};
	char host[32];
	int size;

	if (opts->hosts) {
		while (opts->hosts)
			add_member(&members, strsep(&opts->hosts, ","),
				   &opts->family);
		return members;
	}

	if (!fabric_size)
		die_usage(
			"outside a fabric, name the job's hosts with --hosts");
	size = parse_number(fabric_size, 1, INT32_MAX, "FABRIC_SIZE");
	for (int rank = 0; rank < size; rank++) {
		snprintf(host, sizeof(host), "node%d%s%s", rank,
			 opts->port == 2 ? "-2" : "",
			 opts->family == AF_INET6 ? "-v6" : "");
		add_member(&members, host, &opts->family);
	}
	return members;
}

/* The index of the GID that is this host's address.  Sets an unset rank. */
static uint8_t find_self(struct ibv_context *context, struct options *opts,
			 const struct members *members)
{
	static struct ibv_gid_entry gids[MAX_GIDS];
	ssize_t count = uetdv_query_gid_table(context, gids, MAX_GIDS, 0);

	if (count < 0)
		die(-count, "cannot read the GID table");
	if (opts->rank >= members->size)
		die_usage("the rank must be below %d", members->size);

	for (int rank = 0; rank < members->size; rank++) {
		if (opts->rank >= 0 && rank != opts->rank)
			continue;

		for (ssize_t i = 0; i < count; i++) {
			if (gids[i].port_num != opts->port ||
			    gids[i].gid_type != opts->gid_type ||
			    memcmp(&gids[i].gid, &members->gids[rank],
				   sizeof(union ibv_gid)))
				continue;
			opts->rank = rank;
			return gids[i].gid_index;
		}
	}
	die(0, "port %d of %s does not have the address of %s", opts->port,
	    ibv_get_device_name(context->device),
	    opts->rank < 0 ? "any of the hosts" : "that rank's host");
	return 0;
}

static struct uetdv_job *make_job(struct ibv_context *context,
				  struct options *opts,
				  const struct members *members)
{
	struct uetdv_job_attr attr = {
		.comp_mask =
			UETDV_JOB_ATTR_ID | UETDV_JOB_ATTR_MAX_ADDR_ENTRIES |
			UETDV_JOB_ATTR_PORT_NUM | UETDV_JOB_ATTR_SGID_INDEX,
		.id = opts->id,
		.max_addr_entries = members->size * opts->procs,
		.port_num = opts->port,
		.sgid_index = find_self(context, opts, members),
	};
	struct uetdv_ah_attr_ex entry = {
		.ah_attr.is_global = 1,
		.ah_attr.port_num = opts->port,
		.ah_attr.grh.sgid_index = attr.sgid_index,
	};
	struct uetdv_job *job = uetdv_alloc_job(context, &attr, NULL);

	if (!job && errno == EEXIST)
		die(0, "JobID %u is in use; choose another with --id", attr.id);
	if (!job && errno == EPERM)
		die(0, "making a job needs CAP_NET_ADMIN");
	need(job, "make the job");

	for (int rank = 0; rank < members->size * opts->procs; rank++) {
		int err = ETIMEDOUT;

		entry.ah_attr.grh.dgid = members->gids[rank / opts->procs];
		entry.remote_qpn = opts->qpn + rank % opts->procs;
		for (int i = 0; i < RESOLVE_ATTEMPTS && err == ETIMEDOUT; i++)
			err = uetdv_insert_addr(job, &entry, rank, 0);
		if (err)
			die(err, "cannot reach the host of rank %d", rank);
	}
	return job;
}

static void set_number(const char *name, int value)
{
	char text[16];

	snprintf(text, sizeof(text), "%d", value);
	need_ok(setenv(name, text, 1) ? errno : 0, "set the environment");
}

/* NULL if the command is to keep the caller's identity. */
static const struct passwd *choose_user(const char *name)
{
	const struct passwd *user;

	if (!name && geteuid())
		return NULL;

	name = name ?: getenv("SUDO_USER");
	/* A fabric's unprivileged user has a home. */
	name = name ?: getenv("FABRIC_SIZE") ? "user" : "nobody";
	user = getpwnam(name);
	if (!user)
		die_usage("there is no user named '%s'", name);
	return user;
}

static void switch_user(const struct passwd *user)
{
	if (initgroups(user->pw_name, user->pw_gid) || setgid(user->pw_gid) ||
	    setuid(user->pw_uid) || setenv("HOME", user->pw_dir, 1) ||
	    setenv("USER", user->pw_name, 1) ||
	    setenv("LOGNAME", user->pw_name, 1))
		error(EXIT_CANNOT_RUN, errno, "cannot become %s",
		      user->pw_name);
}

static void run_child(char **command, const struct passwd *user, pid_t parent)
{
	if (user)
		switch_user(user);

	/* Do this after changing the user, which clears the setting. */
	if (prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0) ||
	    prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent)
		error(EXIT_CANNOT_RUN, errno, "cannot confine the command");

	execvp(command[0], command);
	error(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN, errno,
	      "cannot run %s", command[0]);
}

/* Passes signals on until all have ended.  Returns the first bad status. */
static int supervise(pid_t *children, int count, const sigset_t *signals)
{
	int running = count, result = 0;

	while (running) {
		siginfo_t info;

		if (sigwaitinfo(signals, &info) < 0)
			continue;

		for (int i = 0; i < count; i++) {
			int status;

			if (!children[i])
				continue;
			/* A terminal signals the command by itself. */
			if (info.si_signo != SIGCHLD &&
			    info.si_code != SI_KERNEL)
				kill(children[i], info.si_signo);
			if (waitpid(children[i], &status, WNOHANG) <= 0)
				continue;

			if (!result)
				result = WIFEXITED(status) ?
						 WEXITSTATUS(status) :
						 EXIT_SIGNALLED +
							 WTERMSIG(status);
			children[i] = 0;
			running--;
		}
	}
	return result;
}

static int run(char **command, const struct passwd *user,
	       const struct options *opts)
{
	static const int watched[] = { SIGCHLD, SIGHUP, SIGINT, SIGQUIT,
				       SIGTERM };
	pid_t parent = getpid(), children[MAX_PROCS];
	sigset_t signals, original;
	int count;

	sigemptyset(&signals);
	for (size_t i = 0; i < ARRAY_SIZE(watched); i++)
		sigaddset(&signals, watched[i]);
	signal(SIGCHLD, SIG_DFL);
	sigprocmask(SIG_BLOCK, &signals, &original);

	for (count = 0; count < opts->procs; count++) {
		set_number("UET_JOB_RANK", opts->rank * opts->procs + count);
		children[count] = fork();
		if (children[count] < 0)
			die(errno, "cannot start a process");
		if (!children[count]) {
			sigprocmask(SIG_SETMASK, &original, NULL);
			run_child(command, user, parent);
		}
	}
	return supervise(children, count, &signals);
}

static void print_counters(struct uetdv_job *job)
{
	struct uetdv_counter *counters;
	size_t count = 0;

	need_ok(uetdv_query_job_counters(job, NULL, &count), "read counters");
	counters = need(calloc(count, sizeof(*counters)), "read counters");
	need_ok(uetdv_query_job_counters(job, counters, &count),
		"read counters");
	for (size_t i = 0; i < count; i++)
		if (counters[i].value)
			printf("%-28s %" PRIu64 "\n", counters[i].name,
			       counters[i].value);
	free(counters);
}

int main(int argc, char **argv)
{
	struct options opts = {
		.id = 1,
		.port = 1,
		.rank = -1,
		.procs = 1,
		.family = AF_UNSPEC,
		.gid_type = UETDV_GID_TYPE_UET_UDP,
	};
	const struct passwd *user;
	struct ibv_context *context;
	struct members members;
	struct uetdv_job *job;
	int fd, status;

	parse_options(&opts, argc, argv);
	members = list_members(&opts);
	context = open_device(opts.device ?: getenv("FABRIC_DEV"));
	user = choose_user(opts.user);
	job = make_job(context, &opts, &members);
	free(members.gids);

	/* The descriptor is valid while this process keeps the context open. */
	need_ok(uetdv_export_job(job, &fd), "export the job");
	need_ok(fcntl(fd, F_SETFD, 0) ? errno : 0, "pass the job on");
	serve_job(context, opts.id, fd, user ? user->pw_uid : geteuid());
	set_number("UET_JOB_FD", fd);
	set_number("UET_JOB_ID", opts.id);
	set_number("UET_JOB_SIZE", members.size * opts.procs);
	if (setenv("UET_JOB_DEV", ibv_get_device_name(context->device), 1))
		die(errno, "cannot set the environment");

	status = run(&argv[optind], user, &opts);
	if (opts.counters)
		print_counters(job);
	return status;
}
