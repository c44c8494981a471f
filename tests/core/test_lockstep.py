import asyncio

from transrec.core.lockstep import AT_ONCE, Lockstep, side_by_side


def job(name, steps, taken):
    for step in range(steps):
        taken.append((name, step))
        yield
    return 1 / name


def test_jobs_of_any_length_take_turns_and_keep_their_order():
    taken, names = [], range(1, 2 * AT_ONCE + 2)
    assert side_by_side([job(name, name % 3, taken) for name in names]) == [1 / name for name in names]
    assert taken[:3] == [(1, 0), (2, 0), (4, 0)]


def test_a_job_that_fails_or_is_cancelled_spoils_no_other():
    async def ask():
        lockstep = Lockstep()
        answers = [lockstep.run(job(name, 2, [])) for name in (1, 0, 2, 4)]
        answers[2].cancel()
        return await asyncio.gather(*answers, return_exceptions=True)

    first, failed, cancelled, last = asyncio.run(ask())
    assert (first, type(failed), type(cancelled), last) == (1, ZeroDivisionError, asyncio.CancelledError, 0.25)
