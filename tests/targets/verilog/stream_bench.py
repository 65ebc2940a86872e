"""The cocotb side of test_stream.py. It knows the wrapper only as the export's README describes it."""

import itertools
import random

import cocotb
import numpy as np
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, RisingEdge
from cocotb.utils import get_sim_time
from cocotbext.axi import AxiStreamBus, AxiStreamSink, AxiStreamSource

PERIOD = 10
LIMIT = {"timeout_time": 200_000, "timeout_unit": "ns"}


class Stream:
    def __init__(self, dut):
        self.dut, self.case = dut, dict(np.load("case.npz"))
        clocking = {"clock": dut.aclk, "reset": dut.aresetn, "reset_active_level": False}
        self.source = AxiStreamSource(AxiStreamBus.from_prefix(dut, "s_axis"), **clocking)
        self.sink = AxiStreamSink(AxiStreamBus.from_prefix(dut, "m_axis"), **clocking)
        self.bus_bytes = len(dut.s_axis_tdata) // 8
        self.rows = [row.tobytes() + bytes(-row.nbytes % self.bus_bytes) for row in self.case["codes"]]

    @classmethod
    async def started(cls, dut):
        dut.aresetn.value = 0
        Clock(dut.aclk, PERIOD, unit="ns").start(start_high=False)
        await RisingEdge(dut.aclk)
        stream = cls(dut)
        await stream.reset()
        return stream

    async def reset(self):
        self.dut.aresetn.value = 0
        await RisingEdge(self.dut.aclk)
        assert self.dut.m_axis_tvalid.value == 0
        self.dut.aresetn.value = 1

    def stall(self, seed):
        """Bursts of pauses, long enough to fill the queue of results."""
        rng = random.Random(seed)
        for port, longest in (self.source, 4), (self.sink, 90):
            bursts = ([rng.random() < 0.5] * rng.randint(1, longest) for _ in range(200))
            port.set_pause_generator(itertools.cycle(list(itertools.chain(*bursts))))

    async def send(self, *rows):
        await self.source.send(b"".join(self.rows[row] for row in rows))

    async def expect(self, *rows):
        frame = await self.sink.recv(compact=False)
        scores, width = self.case["scores"][list(rows)], int(self.case["width"])
        assert list(frame.tdata) == scores.argmax(axis=1).tolist()
        packed = [sum(score << width * k for k, score in enumerate(row)) for row in scores.tolist()]
        assert frame.tuser == [word << 1 for word in packed]

    async def expect_nothing(self):
        await ClockCycles(self.dut.aclk, 150)
        assert self.sink.empty() and self.sink.idle() and self.dut.m_axis_tvalid.value == 0


@cocotb.test(**LIMIT)
async def rows_survive_stalls_on_both_sides(dut):
    stream = await Stream.started(dut)
    stream.stall(1)
    for row in range(len(stream.rows)):
        await stream.send(row)
    for row in range(len(stream.rows)):
        await stream.expect(row)
    await stream.expect_nothing()


@cocotb.test(**LIMIT)
async def a_packet_of_many_rows_gives_one_packet_at_the_stated_rate(dut):
    stream = await Stream.started(dut)
    times = []
    for count in (4, 24):
        start = get_sim_time("ns")
        await stream.send(*range(count))
        await stream.expect(*range(count))
        times.append(get_sim_time("ns") - start)
    assert round((times[1] - times[0]) / PERIOD / 20) == stream.case["interval"]


@cocotb.test(**LIMIT)
async def a_row_cut_short_is_flagged_and_the_next_is_right(dut):
    stream = await Stream.started(dut)
    if len(stream.rows[0]) > stream.bus_bytes:
        await stream.source.send(stream.rows[0][: -stream.bus_bytes])
        frame = await stream.sink.recv(compact=False)
        assert (list(frame.tdata), frame.tuser) == ([0], [1])
    await stream.send(1)
    await stream.expect(1)


@cocotb.test(**LIMIT)
async def one_cycle_of_reset_drops_every_row_in_flight(dut):
    stream = await Stream.started(dut)
    for cycles in range(1, 60, 3):
        stream.sink.pause = True
        await stream.send(*range(8))
        await ClockCycles(dut.aclk, cycles)
        await stream.reset()
        stream.sink.pause = False
        await stream.send(9, 10)
        await stream.expect(9, 10)
    await stream.expect_nothing()
