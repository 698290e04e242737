/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The receiver's side of flow control: dividing the socket's buffer.
 *
 * Each remote has a part reserved, which it may use without asking.  With many
 * remotes that part can be smaller than a frame.  So the rest is shared, and is
 * lent in turn to the remotes that have frames waiting.
 */
#include "qemu/osdep.h"
#include "cable.h"

/* Credit messages of one remote's that may wait in the socket unaccounted */
#define MESSAGES_PER_REMOTE 6
/* More than this in the socket would only delay the frames behind it. */
#define MAX_WINDOW (8 * MiB)
/* A remote that has not used a loan after this long is stalled. */
#define LOAN_MS 1000

void cable_grants_init(UdpCable *cable, uint32_t buffer_size)
{
    unsigned remotes = cable->remotes.count;
    /* Linux frees what has been read only a quarter of the buffer at a time. */
    uint32_t usable = buffer_size - buffer_size / 4;

    usable -= MIN(remotes * MESSAGES_PER_REMOTE * CABLE_MESSAGE_COST,
                  buffer_size / 4);
    cable->shared = remotes > 1 ? usable / 2 : 0;
    cable->reserved = MIN((usable - cable->shared) / remotes, MAX_WINDOW);
    QTAILQ_INIT(&cable->to_grant);
}

static uint64_t grant_lent_to_others(const CableLink *link)
{
    int64_t now = qemu_clock_get_ms(CABLE_CLOCK);
    const UdpCable *cable = link->cable;
    uint64_t lent = 0;

    for (unsigned i = 0; i < cable->remotes.count; i++) {
        const CableGrant *grant = &cable->links[i].grant;

        if (grant != &link->grant && grant->window > cable->reserved &&
            now - grant->renewed_at < LOAN_MS) {
            lent += grant->window - cable->reserved;
        }
    }
    return lent;
}

/* Returns false if there is no room yet for the remote's first frame. */
static bool grant_lend(CableLink *link)
{
    const UdpCable *cable = link->cable;
    uint64_t lent = grant_lent_to_others(link);
    uint32_t spare = cable->shared - MIN(lent, cable->shared);
    CableGrant *grant = &link->grant;
    /* Half is kept back, in case this remote stalls before it has used it. */
    uint32_t window = cable->reserved + MIN(grant->backlog, spare / 2);

    /* A frame that is larger than all there is may come alone. */
    if (lent && grant->first > cable->reserved + spare) {
        return false;
    }
    window = MIN(MAX(window, grant->first), MAX_WINDOW);
    grant->window = MAX(grant->window, window);
    grant->renewed_at = qemu_clock_get_ms(CABLE_CLOCK);
    return true;
}

/* A grant that our own socket has no room for is asked for again. */
static void grant_send(CableLink *link)
{
    cable_send_message(link, CABLE_GRANT, link->grant.position,
                       link->grant.window, 0);
}

void cable_grant_requested(CableLink *link, uint32_t position, uint32_t backlog,
                           uint32_t first)
{
    CableGrant *grant = &link->grant;
    uint32_t used = position - grant->position;
    UdpCable *cable = link->cable;
    bool answered = false;
    CableLink *next;

    /* What is left of an earlier grant cannot be taken back. */
    grant->window -= MIN(used, grant->window);
    grant->window = MAX(grant->window, cable->reserved);
    grant->position = position;
    grant->backlog = backlog;
    grant->first = first;
    grant->renewed_at = qemu_clock_get_ms(CABLE_CLOCK);

    if (backlog && !QTAILQ_IN_USE(link, to_grant)) {
        QTAILQ_INSERT_TAIL(&cable->to_grant, link, to_grant);
    } else if (!backlog && QTAILQ_IN_USE(link, to_grant)) {
        QTAILQ_REMOVE(&cable->to_grant, link, to_grant);
    }
    while ((next = QTAILQ_FIRST(&cable->to_grant)) && grant_lend(next)) {
        QTAILQ_REMOVE(&cable->to_grant, next, to_grant);
        grant_send(next);
        answered |= next == link;
    }
    if (!answered) {
        grant_send(link);
    }
}
