import grpc

from crewline.server._observer import RpcObserver
from harness.stacks import eventually


async def test_a_caller_that_leaves_during_a_write_is_no_error(caplog):
    async def flood(request, context):
        while True:
            await context.write(bytes(2**20))

    method = grpc.unary_stream_rpc_method_handler(flood, bytes, bytes)
    handler = grpc.method_handlers_generic_handler("crewline.v1.Test", {"Flood": method})
    server = grpc.aio.server(handlers=[handler], interceptors=[observer := RpcObserver()])
    port = server.add_insecure_port("127.0.0.1:0")
    await server.start()
    for _ in range(30):
        async with grpc.aio.insecure_channel(f"127.0.0.1:{port}") as channel:
            call = channel.unary_stream("/crewline.v1.Test/Flood")(b"")
            await call.read()
            call.cancel()
    await eventually(lambda: not observer.open_calls)
    await server.stop(None)
    assert caplog.messages == []
