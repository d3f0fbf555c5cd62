"""The model gateway: a server on loopback that stands between a run and its model providers.

    gateway = Gateway()
    with await gateway.open_slot(listed_upstreams(["OPENAI_API_KEY"])) as slot:
        async with Meter(Budget(cap_usd=2)) as meter, meter.time_limit(600):
            slot.meter = meter
            await run_the_agent(env=slot.environment)
    print(meter.calls, meter.paid_usd)

A call goes from the `server` to its run's `meter`, whose source has `forwarding` fetch the reply.
"""
