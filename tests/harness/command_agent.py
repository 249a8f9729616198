"""A program for `command =`, on gRPC and the stubs alone. Its one skill reports on its process."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import grpc

from crewline.v1 import agent_pb2, agent_pb2_grpc

SKILL = "report"
TOKEN = os.environ["CREWLINE_AGENT_TOKEN"]


class Agent(agent_pb2_grpc.AgentServiceServicer):
    def Describe(self, request, context):
        if dict(context.invocation_metadata()).get("authorization") != f"Bearer {TOKEN}":
            context.abort(grpc.StatusCode.UNAUTHENTICATED, "no")
        skill = {"name": SKILL, "input_schema": {"json": '{"type": "object"}'}}
        return agent_pb2.DescribeResponse(name="own", skills=[skill])

    def Execute(self, requests, context):
        first = next(requests)
        parameters = json.loads(first.request.parameters.json)
        result = {"pid": os.getpid(), "shop": os.environ.get("SHOP")}
        if parameters.get("die"):
            os._exit(7)
        if parameters.get("child"):
            result["child"] = subprocess.Popen(["sh", "-c", "trap '' TERM; exec sleep 100"]).pid
        print("token", TOKEN, "password", os.environ.get("SHOP_PASSWORD"))
        response = {"result": {"json": json.dumps(result)}}
        yield agent_pb2.AgentMessage(context={"request_id": first.message_id}, response=response)


server = grpc.server(ThreadPoolExecutor(4))
agent_pb2_grpc.add_AgentServiceServicer_to_server(Agent(), server)
server.add_insecure_port(os.environ["CREWLINE_AGENT_ADDRESS"])
server.start()
server.wait_for_termination()
