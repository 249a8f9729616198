"""Plays the orchestrator's end of an attempt, for `run_skill` and for `crewline agents check`."""

from crewline.sdk.stand_in._answers import (
    Answerer,
    StandIn,
    Unscripted,
    describe_scripted,
    no_answer,
    subject_of,
)
from crewline.sdk.stand_in._stream import Callee, Stream, exchange
from crewline.sdk.stand_in._texts import StreamedTexts
from crewline.sdk.stand_in._transcript import Transcript, expects_answer

__all__ = [
    "Answerer",
    "Callee",
    "StandIn",
    "Stream",
    "StreamedTexts",
    "Transcript",
    "Unscripted",
    "describe_scripted",
    "exchange",
    "expects_answer",
    "no_answer",
    "subject_of",
]
