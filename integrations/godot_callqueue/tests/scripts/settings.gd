extends "case.gd"


func test_configure_counts_only_before_the_first_use():
	check(Calls.has_configured_limit(), true)
	expect("configure changed nothing")
	Calls.configure_again()
	check(Calls.has_configured_limit(), true)


func test_a_profile_names_the_work():
	var calls := Calls.of(add())
	calls.push(func(): Calls.set_profiling(true))
	calls.sleep(FRAME, func(): notes.append(Calls.take_profile()))
	await frames(2)
	check_notes(["none"])
	check("sleeper" in Calls.take_profile(), true)
	check("sleeper" in Calls.take_profile(), false)
