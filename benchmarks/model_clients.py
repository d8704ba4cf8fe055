"""Streams turns, 50 at once, through one client, and prints the rate and the CPU time as JSON.

`python benchmarks/model_clients.py langgraph|studio MODEL TURNS`. It runs in the peer's environment too.
"""

import asyncio
import json
import sys
import time

AT_ONCE = 50
MESSAGES = ("What time is checkout?", "Where would you go for dinner?", "The sink is leaking")


def langgraph(model):
    """The least graph that calls a model: one node, with no routing, tools or checkpointer."""
    from langchain_openai import ChatOpenAI
    from langgraph.graph import START, MessagesState, StateGraph

    chat = ChatOpenAI(model=model, stream_usage=True)

    async def answer(state):
        return {"messages": [await chat.ainvoke(state["messages"])]}

    graph = StateGraph(MessagesState).add_node(answer).add_edge(START, "answer").compile()

    async def turn(message):
        state = {"messages": [("system", "Be warm and brief."), ("user", message)]}
        return "".join([piece.content async for piece, _ in graph.astream(state, stream_mode="messages")])

    return turn, time.process_time


def studio(model):
    """Whole turns of the workspace in the current folder, routing included."""
    import psutil

    from studio import Options, Workspace

    workspace = Workspace(".")

    async def turn(message):
        events = workspace.turn(message, Options(llm=model))
        return "".join([event.text async for event in events if event.type == "text_delta"])

    def cpu():
        return time.process_time() + sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())

    return turn, cpu


async def main(client, model, turns):
    turn, cpu = {"langgraph": langgraph, "studio": studio}[client](model)

    async def run(count):
        numbers = iter(range(count))

        async def user():
            for number in numbers:  # No two messages are the same, so no cache of routes can help.
                reply = await turn(f"{MESSAGES[number % len(MESSAGES)]} (room {count + number})")
                assert len(reply.split()) == 200, reply

        await asyncio.gather(*(user() for _ in range(AT_ONCE)))

    await run(10)
    began, used = time.perf_counter(), cpu()
    await run(turns)
    print(
        json.dumps({"rate": turns / (time.perf_counter() - began), "cpu_ms": (cpu() - used) * 1000 / turns})
    )


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], sys.argv[2], int(sys.argv[3])))
