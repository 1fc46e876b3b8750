<?xml version="1.0" encoding="UTF-8" ?>
<testsuites name="vitest tests" tests="3" failures="1" errors="0" time="3.563">
    <testsuite name="a.test.mjs" timestamp="2026-12-26T12:51:10.681Z" tests="3" failures="1" errors="0" skipped="1" time="0.010658635">
        <testcase classname="a.test.mjs" name="adds" time="0.001108747">
        </testcase>
        <testcase classname="a.test.mjs" name="one day" time="0">
            <skipped/>
        </testcase>
        <testcase classname="a.test.mjs" name="wrong" time="0.006740532">
            <failure message="1">
Unknown Error: 1
            </failure>
        </testcase>
    </testsuite>
</testsuites>
