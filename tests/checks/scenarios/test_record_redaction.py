def test_recording_redacts_what_live_tools_return_and_still_replays(lab):
    lab.edit(
        "tools.py",
        '{"task": "T-99"}',
        '{"owner": "li.wei@home.example", "phones": [7700900123, "020 7946 0018"]}',
    )
    lab.edit("tools.py", '"left": None', '"card": "4111 1111 1111 1111"')
    lab.scenario("""
        live_tools = "report"
        live_context = "stay"
        turns = [{ message = "It is leaking, mail demo@example.org" }, { message = "Still leaking" }]
    """)
    assert "redacted 4 private values" in lab.test("--record")["notes"][0]
    recording, effects = lab.read("checks/recordings/leak.json"), lab.effects
    assert not any(private in recording for private in ("li.wei", "7700900123", "7946", "4111"))
    assert "demo@example.org" in recording
    assert (lab.test()["status"], lab.effects) == ("passed", effects)
