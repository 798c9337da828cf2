"""Eagle's updates, comment periods and comments. Rare cases come at fixed positions, so any corpus has one of each."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime, timedelta

from ops.model.rows import Row, timestamp
from ops.sandbox.corpus import draw, words

_REAL_UPDATES = 2500
_REAL_PERIODS = 1200
_MOST_COMMENTS = 802  # in one period
_FAR_AHEAD = "2099-01-01T16:00:00.000Z"


class Engagement:
    """`share` is the corpus's size, as a part of the real one's."""

    def __init__(self, seed: int, share: float, projects: list[Row], notifications: list[Row]) -> None:
        self._seed, self._share = seed, share
        self._projects = projects[3::2] or projects  # many projects have none
        self._notification = notifications[-1]

    def updates(self) -> Iterator[Row]:
        return map(self._update, range(self._scaled(_REAL_UPDATES, at_least=8)))

    def periods(self) -> Iterator[Row]:
        return map(self._period, range(self._scaled(_REAL_PERIODS, at_least=4)))

    def comments(self) -> Iterator[Row]:
        """Yield the comments of each public period. The first has the most, and some have none."""
        number = 0
        for nth, period in enumerate(each for each in self.periods() if "public" in each["read"]):
            for position in range(self._scaled(_MOST_COMMENTS, at_least=4) if nth == 0 else (nth + 1) % 3):
                yield self._comment(number, period, position)
                number += 1

    def _scaled(self, real_count: int, at_least: int) -> int:
        return max(at_least, round(real_count * self._share))

    def _parent(self, number: int) -> Row:
        return self._notification if number % 100 == 1 else self._projects[number // 2 % len(self._projects)]

    def _update(self, number: int) -> Row:
        random = draw.generator(self._seed, "update", number)
        parent, added = self._parent(number), draw.date(random)
        record = {
            "_id": draw.object_id(self._seed, "update", number),
            "_schemaName": "RecentActivity",
            "project": parent["_id"],
            "type": "Project Notification News" if parent is self._notification else "News",
            "headline": f"{parent['name']}: {random.choice(words.TOPICS)}",
            "content": f"<p>{words.sentence(random)}</p>",
            "pinned": number == 0,
            "active": True,
            "dateAdded": added,
            "status": "published",
            "publishDate": added,
            "read": list(draw.PUBLIC),
        }
        match number % 100:
            case 3:  # from before updates had these fields
                return {name: value for name, value in record.items() if name not in ("read", "status", "publishDate")}
            case 4:
                return record | {"project": None, "headline": "The office has moved"}
            case 5:
                return record | {"status": "draft", "active": False, "read": list(draw.STAFF)}
            case 6:
                return record | {"publishDate": _FAR_AHEAD}
        return record

    def _period(self, number: int) -> Row:
        random = draw.generator(self._seed, "period", number)
        parent, started = self._parent(number), draw.date(random)
        return {
            "_id": draw.object_id(self._seed, "period", number),
            "_schemaName": "CommentPeriod",
            "project": parent["_id"],
            "informationLabel": f"{random.choice(words.TOPICS)} Report",
            "instructions": f"Comment on {parent['name']}.",
            "dateAdded": started,
            "dateStarted": started,
            "dateCompleted": timestamp(datetime.fromisoformat(started) + timedelta(days=30)),
            "read": list(draw.STAFF if number % 100 == 3 else draw.PUBLIC),
        }

    def _comment(self, number: int, period: Row, position: int) -> Row:
        is_pending = number % 100 == 2
        return {
            "_id": draw.object_id(self._seed, "comment", number),
            "_schemaName": "Comment",
            "period": period["_id"],
            "commentId": position + 1,
            "author": "Example Commenter",
            "isAnonymous": number % 2 == 0,
            "comment": words.sentence(draw.generator(self._seed, "comment", number)),
            "dateAdded": period["dateStarted"],
            "eaoStatus": "Pending" if is_pending else "Published",
            "read": list(draw.STAFF if is_pending else draw.PUBLIC),
        }
