"""Two runs at once, of which only one moves at a time. A seeded draw before each request says which."""

import io
import threading
from contextlib import redirect_stdout

from tests.faults.explorer.running import is_metadata, is_write
from tests.faults.explorer.stage import unwatched

_start_a_real_thread = threading.Thread.start  # the stage runs any other thread to its end as it is started


class Turns:
    """Races need a change of turn at the right writes and none between, so each schedule draws its own odds."""

    def __init__(self, stage, runs, random, trace=None):
        self._stage = stage
        self._runs = list(runs)
        self._random = random
        self._trace = trace
        self._odds_at_a_write = random.choice([0.15, 0.35, 0.6])
        self._odds_at_a_read = random.choice([0, 0, 0.03, 0.3])
        self._unfinished = list(runs)
        self._may_move = {run: threading.Semaphore(0) for run in runs}
        self._all_ended = threading.Semaphore(0)
        self._has_just_written = False
        self._errors = []
        self._current = None

    def play(self):
        self._stage.intercept = self._intercept
        try:
            with redirect_stdout(io.StringIO()):
                for run in self._runs:
                    _start_a_real_thread(threading.Thread(target=self._work, args=(run,), daemon=True))
                self._give_the_turn_to(self._random.choice(self._runs))
                self._all_ended.acquire()
        finally:
            self._stage.intercept = unwatched
        if self._errors:
            raise self._errors[0]

    def _work(self, run):
        self._may_move[run].acquire()
        try:
            run.go()
        except BaseException as error:
            self._errors.append(error)
        self._unfinished.remove(run)
        if self._unfinished:
            self._give_the_turn_to(self._unfinished[0])
        else:
            self._all_ended.release()

    def _intercept(self, request, forward):
        run = self._current
        if is_metadata(request):
            return run.intercept(request, forward)
        odds = self._odds_at_a_write if is_write(request) or self._has_just_written else self._odds_at_a_read
        waiting = [each for each in self._unfinished if each is not run]
        if waiting and self._random.random() < odds:
            self._give_the_turn_to(waiting[0])
            self._may_move[run].acquire()
        before = run.watch.state
        reply = run.intercept(request, forward)
        self._has_just_written = is_write(request)
        for other in self._runs:
            if other is not run and run.watch.state.changes_since(before):
                other.watch.after_act(run.watch.state)
        return reply

    def _give_the_turn_to(self, run):
        self._current = run
        self._has_just_written = False
        self._stage.wait(0.001)  # no two runs begin in the same millisecond
        self._stage.sit_at(run.home)
        if self._trace is not None:
            self._trace.append(f"--- {run.home.name}")
        self._may_move[run].release()
