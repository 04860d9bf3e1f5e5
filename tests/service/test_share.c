// Properties of the fair-share policy, on seeded random users and a simulated clock. One device, as scheduler.c runs
// it.
#include "daemon/share.h"
#include "tests/service/lab.h"

#include <math.h>

constexpr int SEEDS = 40;
constexpr int MOST_USERS = 6;
constexpr int NOBODY = -1;

static const double tick = 0.1; // seconds between the worker's reports

typedef struct {
    Share share;
    double work;        // seconds left of the job at the head of the queue; 0 with none
    double switch_cost; // of that job
    bool fresh;
    double stepped;
    double waited, longest_wait; // with work, and without the device
} Player;

typedef struct {
    Policy policy;
    Player users[MOST_USERS];
    int count, holder;
    double now, held, switching;
    bool on_credit;
} Game;

static Game game_new(GRand *random, int count) {
    Game game = {{g_rand_double_range(random, 1, 10), g_rand_double_range(random, 300, 1200)},
                 .count = count,
                 .holder = NOBODY,
                 .now = 1};
    for (int i = 0; i < count; i++) {
        game.users[i].share = share_new(g_rand_double_range(random, 1, 4), game.policy);
        game.users[i].share.usage = g_rand_double_range(random, 0, 300);
        game.users[i].switch_cost = exp(g_rand_double_range(random, log(0.001), log(0.5)));
    }
    return game;
}

static void give_job(Player *user, double seconds) {
    user->work = seconds;
    user->fresh = true;
    user->waited = 0;
}

static void pass(Game *game, double seconds) {
    game->now += seconds;
    for (int i = 0; i < game->count; i++) {
        Player *user = &game->users[i];
        share_advance(&user->share, seconds, i == game->holder, game->policy);
        share_set_work(&user->share, user->work > 0, game->now, game->policy);
        user->waited = i != game->holder && user->work > 0 ? user->waited + seconds : 0;
        user->longest_wait = fmax(user->longest_wait, user->waited);
    }
}

static int best_waiter(const Game *game) {
    int best = NOBODY;
    for (int i = 0; i < game->count; i++)
        if (i != game->holder && game->users[i].work > 0 &&
            (best == NOBODY || share_precedes(&game->users[i].share, &game->users[best].share)))
            best = i;
    return best;
}

static void play_a_tick(Game *game) {
    pass(game, 0);
    int waiter = best_waiter(game);
    if (waiter != NOBODY && game->holder != NOBODY) {
        Player *holder = &game->users[game->holder], *user = &game->users[waiter];
        Tenure tenure = {game->held, holder->switch_cost, game->on_credit};
        if (share_preempts(&user->share, user->fresh, &holder->share, tenure, game->policy)) {
            share_pay_for_switch(&user->share, &holder->share, tenure);
            pass(game, tenure.switch_cost);
            game->switching += tenure.switch_cost;
            game->holder = NOBODY;
        }
    }
    if (game->holder == NOBODY) {
        game->holder = best_waiter(game);
        game->held = 0;
        game->on_credit = game->holder != NOBODY && game->users[game->holder].share.arrived_at > 0;
    }
    if (game->holder == NOBODY) {
        pass(game, tick);
        return;
    }
    Player *holder = &game->users[game->holder];
    double seconds = fmin(tick, holder->work);
    pass(game, seconds);
    holder->fresh = false;
    holder->stepped += seconds;
    holder->work -= seconds;
    game->held += seconds;
    if (holder->work == 0)
        game->holder = NOBODY;
}

static void assert_at_most(double value, double bound, guint32 seed) {
    if (!(value <= bound))
        fail_msg("seed %u: %g is above %g", seed, value, bound);
}

static void backlogs_of_any_shape_share_by_weight(void **) {
    for (guint32 seed = 0; seed < SEEDS; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        Game game = game_new(random, g_rand_int_range(random, 2, MOST_USERS + 1));
        double lengths[MOST_USERS] = {}, weights = 0, stepped = 0;
        for (int i = 0; i < game.count; i++)
            lengths[i] = exp(g_rand_double_range(random, log(0.05), log(1e5)));
        while (game.now < 20000) {
            for (int i = 0; i < game.count; i++)
                if (game.users[i].work == 0)
                    give_job(&game.users[i], lengths[i]);
            play_a_tick(&game);
        }
        for (int i = 0; i < game.count; i++) {
            weights += game.users[i].share.weight;
            stepped += game.users[i].stepped;
        }
        for (int i = 0; i < game.count; i++) {
            const Player *user = &game.users[i];
            assert_at_most(fabs(user->stepped / stepped / (user->share.weight / weights) - 1), 0.1, seed);
            assert_at_most(user->longest_wait, game.policy.half_life * log2(1 + 4), seed);
        }
        assert_at_most(game.switching / game.now, 0.05, seed);
    }
}

static void a_short_job_starts_at_once_whatever_the_past(void **) {
    for (guint32 seed = 0; seed < SEEDS; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        Game game = game_new(random, MOST_USERS);
        Player *visitor = &game.users[0];
        visitor->share.usage = 1e4;
        for (int i = 1; i < game.count; i++)
            give_job(&game.users[i], INFINITY);
        for (int visit = 0; visit < 20; visit++) {
            for (double end = game.now + g_rand_double_range(random, 30, 90); game.now < end || visitor->work > 0;)
                play_a_tick(&game);
            give_job(visitor, g_rand_double_range(random, 0.01, 0.4));
        }
        assert_true(visitor->stepped > 0);
        assert_at_most(visitor->longest_wait, 1, seed);
    }
}

// The visitor has next to no weight, and comes back after each job to try for a head start.
static void coming_and_going_takes_little_from_others(void **) {
    for (guint32 seed = 0; seed < SEEDS; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        Game game = game_new(random, 2);
        Player *visitor = &game.users[0];
        visitor->share.weight = 1e-6;
        give_job(&game.users[1], INFINITY);
        double length = exp(g_rand_double_range(random, log(0.01), log(10)));
        for (double leave_at = 0; game.now < 10000; play_a_tick(&game)) {
            if (game.now < leave_at || game.holder == 0)
                continue;
            visitor->work = 0; // cancelled
            play_a_tick(&game);
            give_job(visitor, length);
            leave_at = game.now + 1;
        }
        assert_true(visitor->stepped > 0);
        assert_at_most(1 - game.users[1].stepped / game.now, 0.05, seed);
    }
}

static void usage_halves_in_a_half_life(void **) {
    Policy policy = {5, 600};
    Share share = share_new(1, policy);
    share.usage = 80;
    for (int i = 0; i < 12000; i++)
        share_advance(&share, tick, 0, policy);
    assert_at_most(fabs(share.usage - 20), 1e-6, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(backlogs_of_any_shape_share_by_weight),
        cmocka_unit_test(a_short_job_starts_at_once_whatever_the_past),
        cmocka_unit_test(coming_and_going_takes_little_from_others),
        cmocka_unit_test(usage_halves_in_a_half_life),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
