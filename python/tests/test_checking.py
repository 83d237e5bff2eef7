import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import hlov
import jax
import jax.numpy as jnp
import numpy as np
import programs

# XLA merges the two slices, and loses the clamp of the inner one.
NESTED_SLICES = """
def nested_slices(x, i, j):
    return jax.lax.dynamic_slice(jax.lax.dynamic_slice(x, (i,), (6,)), (j,), (2,))
"""
exec(NESTED_SLICES)
WRONG_CALL = (nested_slices, np.arange(8, dtype=np.int32), 7, 0)  # noqa: F821


class CheckTest(unittest.TestCase):
    def test_arguments_are_as_for_jit(self):
        def step(state, scale, unused, *, key, shift):
            return state["w"] * scale + jax.random.uniform(key, (3,)) + shift

        jitted = jax.jit(step, static_argnums=1, donate_argnums=0)
        state = {"w": jnp.ones(3, jnp.bfloat16)}
        report = hlov.check(jitted, state, 2, np.ones(5), key=jax.random.key(0), shift=1.5)
        self.assertIn(report.verdict, ["proved", "proved-real", "tested"], report)
        self.assertEqual(report.unchecked, {})
        self.assertEqual(report.steps[-1].name, "code-generation")
        self.assertFalse(state["w"].is_deleted())
        self.assertRaisesRegex(hlov.HlovError, "nothing to reduce", report.reduce)

    def test_with_shapes_alone_nothing_runs(self):
        report = hlov.check(jnp.cumsum, jax.ShapeDtypeStruct((8,), jnp.int32))
        self.assertIsNone(report.culprit)
        self.assertIn("unchecked: code-generation", repr(report))

    def test_a_fault_goes_to_a_script_that_shows_it(self):
        report = hlov.check(*WRONG_CALL)
        self.assertEqual((report.verdict, report.culprit), ("refuted", "algsimp"))
        self.assertIn("refuted: algsimp", repr(report))
        self.assertIn("&lt;html", report._repr_html_())
        with tempfile.TemporaryDirectory() as folder:
            report.reduce().write(Path(folder, "repro.py"))
            done = subprocess.run(
                [sys.executable, Path(folder, "repro.py")], capture_output=True, text=True
            )
        self.assertIn("is wrong", done.stdout)

    def test_a_fault_of_code_generation_shows_in_the_result(self):
        # XLA loses the updates of a scatter that has no start.
        def add_all(x, starts, updates):
            numbers = jax.lax.ScatterDimensionNumbers((), (0,), ())
            return jax.lax.scatter_add(x, starts, updates, numbers)

        report = hlov.check(add_all, np.array([4]), np.zeros((2, 0), np.int32), np.array([6, -3]))
        self.assertEqual((report.verdict, report.culprit), ("refuted", "xla-backend"))

    def test_a_keyword_of_the_function_is_not_taken_from_it(self):
        with self.assertRaisesRegex(TypeError, "functools.partial"):
            hlov.check(lambda x, platform="tpu": x, 1.0, platform="cpu")

    @unittest.skipUnless(os.environ.get("HLOV_XLA_GPU_PYTHON"), "needs ./dev install-xla-gpu")
    def test_a_compilation_for_a_gpu_is_checked_without_one(self):
        report = hlov.check(*WRONG_CALL, platform="gpu")
        self.assertEqual(report.verdict, "refuted")
        self.assertIn("code-generation", report.unchecked)

    def test_the_command_checks_a_whole_program(self):
        source = NESTED_SLICES + "print(jax.jit(nested_slices)(np.arange(8), 7, 0))"
        with tempfile.TemporaryDirectory(prefix='odd "name') as folder:
            words = [sys.executable, "-m", "hlov", "check", "--json", "--dump-to", folder, "--"]
            done = subprocess.run(
                [*words, *programs.command(source)], capture_output=True, text=True
            )
            self.assertEqual(
                json.loads(done.stdout).get("culprit"), "algsimp", done.stdout + done.stderr
            )
            (kept,) = Path(folder).glob("*nested_slices.inputs.npz")
            self.assertEqual(np.load(kept)["arr_1"], 7)


class DumpTest(unittest.TestCase):
    def test_what_it_writes_can_be_checked(self):
        with tempfile.TemporaryDirectory() as folder:
            module, dump = Path(folder, "m.hlo"), Path(folder, "dump")
            module.write_text(jax.jit(WRONG_CALL[0]).lower(*WRONG_CALL[1:]).as_text("hlo"))
            command = [sys.executable, "-m", "hlov"]
            subprocess.run([*command, "dump", module, "-o", dump], check=True, capture_output=True)
            done = subprocess.run([*command, "check", dump, "--json"], capture_output=True)
        self.assertEqual(json.loads(done.stdout)["culprit"], "algsimp")


class ProveTest(unittest.TestCase):
    def test_only_a_proof_is_true(self):
        x = jax.ShapeDtypeStruct((1000, 1000), jnp.float32)
        self.assertTrue(hlov.prove(lambda a, b: (a + b).T, lambda a, b: a.T + b.T, x, x))
        self.assertEqual(hlov.prove(lambda a, b: a, lambda a, b: b, x, x).verdict, "refuted")

        left, right = lambda a, b: (a + b) + b, lambda a, b: a + 2 * b
        self.assertFalse(hlov.prove(left, right, x, x))
        self.assertEqual(hlov.prove(left, right, x, x, real=True).verdict, "proved-real")

    def test_what_hlo_does_not_show_is_no_proof(self):
        x = jnp.ones(2)
        sine, cosine = (lambda x, f=f: jax.pure_callback(f, x, x) for f in [np.sin, np.cos])
        self.assertEqual(hlov.prove(sine, cosine, x).verdict, "unknown")

        one, two = jax.new_ref(x), jax.new_ref(2 * x)
        self.assertEqual(
            hlov.prove(lambda x: x + one[...], lambda x: x + two[...], x).verdict, "unknown"
        )
        self.assertTrue(hlov.prove(lambda x: x + one[...], lambda x: one[...] + x, x))
        self.assertTrue(hlov.prove(lambda ref: ref[...] * 1, lambda ref: ref[...], one))

        first, second = (
            jax.jit(lambda a, b: b, static_argnums=0),
            jax.jit(lambda a, b: a, static_argnums=1),
        )
        self.assertEqual(hlov.prove(first, second, 2, 3).verdict, "refuted")

    def test_results_must_have_one_structure(self):
        with self.assertRaisesRegex(ValueError, "structure"):
            hlov.prove(lambda x: {"a": x}, lambda x: {"b": x}, 1.0)
