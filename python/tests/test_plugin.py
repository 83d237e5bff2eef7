import signal
import subprocess
import tempfile
import time
import unittest

import programs

TRAINING = """
    def step(w, x):
        loss, gradient = jax.value_and_grad(lambda w: jnp.mean((jnp.tanh(x @ w) - x) ** 2))(w)
        return w - 0.1 * gradient, loss

    def losses(device):
        x = jax.device_put(np.linspace(-1, 1, 64, dtype=np.float32).reshape(8, 8), device)
        w = jax.device_put(np.eye(8, dtype=np.float32) / 2, device)
        train = jax.jit(step, donate_argnums=0)
        for _ in range(5):
            w, loss = train(w, x)
            assert w.devices() == {device}
            yield float(loss)

    ours, theirs = (list(losses(jax.devices(name)[0])) for name in ["hlov", "cpu"])
    np.testing.assert_allclose(ours, theirs, rtol=1e-5)
"""


class PluginTest(unittest.TestCase):
    def passes(self, source, **variables):
        done = programs.run(source, **{"JAX_PLATFORMS": "hlov", **variables})
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def test_it_is_not_the_default(self):
        self.assertNotIn("hlov", programs.run("print(jax.devices()[0].platform)").stdout or "hlov")

    def test_training_gives_xlas_losses(self):
        for variables in [{}, {"HLOV_CHECK": "1"}, {"HLOV_BACKEND": "gpu-sim"}]:
            with self.subTest(variables):
                self.passes(TRAINING, **variables)

    def test_a_gpu_keeps_its_state_and_its_linear_algebra(self):
        source = """
            def loss(w, x):
                factor = jnp.linalg.cholesky(w @ w.T + jnp.eye(64))
                return jnp.mean(jax.scipy.linalg.solve_triangular(factor, x, lower=True) ** 2)

            step = jax.jit(lambda w, x: w - jax.grad(loss)(w, x), donate_argnums=0)
            x = np.sin(np.arange(64 * 64, dtype=np.float32)).reshape(64, 64)
            w = jnp.eye(64)
            assert "custom_call" not in step.lower(w, x).as_text()
            theirs = jax.device_put(np.eye(64, dtype=np.float32), jax.devices("cpu")[0])
            address = w.unsafe_buffer_pointer()
            for _ in range(3):
                w, theirs = step(w, x), step(theirs, x)
                assert w.unsafe_buffer_pointer() == address
            np.testing.assert_allclose(w, theirs, atol=1e-5)
        """
        self.passes(source, HLOV_BACKEND="gpu-sim")

    def test_arrays_keep_their_values(self):
        self.passes("""
            x = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
            for each in [x, x.T, x[:, ::-1, 1::2], np.broadcast_to(x[0, 0], (3, 4)), x[:0]]:
                np.testing.assert_array_equal(jax.jit(jnp.transpose)(each), each.T)
            for dtype in [bool, jnp.int4, jnp.bfloat16, jnp.float8_e4m3fn, jnp.complex64]:
                values = np.array([-2, 0, 3]).astype(dtype)
                np.testing.assert_array_equal(jax.jit(jnp.flip)(values), values[::-1])
        """)

    def test_a_donation_copies_only_what_is_still_seen(self):
        self.passes("""
            add = jax.jit(lambda x, y: x[::-1] + y, donate_argnums=0)
            x = jnp.arange(4.0)
            address = x.unsafe_buffer_pointer()
            result = add(x, 1.0)
            assert x.is_deleted() and result.unsafe_buffer_pointer() == address

            view = np.asarray(result)
            np.testing.assert_array_equal(add(result, result), [5, 5, 5, 5])
            np.testing.assert_array_equal(view, [4, 3, 2, 1])
        """)

    def test_linear_algebra_gives_xlas_results(self):
        self.passes("""
            from jax.scipy import linalg

            def everything(a):
                h = a @ a.conj().mT + jnp.eye(4)
                values, vectors = jnp.linalg.eig(a)
                u, s, v = jnp.linalg.svd(a[..., :3], full_matrices=False)
                q, r, order = linalg.qr(a, pivoting=True)
                return [
                    jnp.linalg.cholesky(h), jnp.linalg.inv(h), jnp.linalg.eigvalsh(h),
                    s, (u * s[:, None]) @ v, a @ vectors - vectors * values[:, None],
                    abs(r), order, jnp.linalg.qr(a)[0], linalg.hessenberg(a),
                    jnp.linalg.eigvalsh(h * jnp.nan),
                ]

            random = np.random.default_rng(0)
            real = random.normal(size=(2, 4, 4)).astype(np.float32)
            for a in [real, real + 1j * real[::-1]]:
                ours = jax.jit(everything)(a)
                theirs = jax.jit(everything)(jax.device_put(a, jax.devices("cpu")[0]))
                for actual, expected in zip(ours, theirs):
                    np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-4)
        """)

    def test_rules_that_jax_has_only_for_its_own_platforms(self):
        self.passes("""
            assert jax.lax.platform_dependent(cpu=lambda: 1, default=lambda: 2) == 1
            assert jax.lax.platform_dependent(cpu=lambda: 1, hlov=lambda: 2) == 2

            x = jnp.array([1.001, 2.0])
            assert jax.lax.dot(x, x, precision="BF16_BF16_F32") == 5

            diagonal, beside = jnp.array([2.0, 0.0, 1.0, 3.0]), jnp.array([1.0, 4.0, -1.0])
            key = jax.random.key(0)
            values, vectors = jax.scipy.linalg.eigh_tridiagonal(diagonal, beside, key=key)
            matrix = jnp.diag(diagonal) + jnp.diag(beside, 1) + jnp.diag(beside, -1)
            np.testing.assert_allclose(matrix @ vectors, vectors * values, atol=1e-4)
        """)

    def test_callbacks_run_in_order_and_may_fail(self):
        output = self.passes("""
            @jax.jit
            def f(x):
                jax.lax.fori_loop(0, 2, lambda i, _: jax.debug.print("{}", i, ordered=True), None)
                return jax.pure_callback(lambda x: np.asarray(x).T * 2, x, x)

            print(f(jnp.arange(4).reshape(2, 2)).tolist())
            try:
                jax.jit(lambda x: jax.pure_callback(lambda x: 1 / 0, x, x))(1.0)
            except jax.errors.JaxRuntimeError as error:
                print("ZeroDivisionError" in str(error))
        """)
        self.assertEqual(output, "0\n1\n[[0, 4], [2, 6]]\nTrue\n")

    def test_a_second_process_loads_from_the_cache(self):
        source = """
            events = []
            jax.monitoring.register_event_listener(lambda name, **_: events.append(name))
            print(jax.jit(lambda x: x * 3)(2), "/jax/compilation_cache/cache_hits" in events)
        """
        with tempfile.TemporaryDirectory() as folder:
            cache = {
                "JAX_COMPILATION_CACHE_DIR": folder,
                "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
            }
            self.assertEqual(self.passes(source, **cache), "6 False\n")
            self.assertEqual(self.passes(source, **cache), "6 True\n")
            self.assertEqual(self.passes(source, **cache, HLOV_CHECK="1"), "6 False\n")

    def test_what_cannot_run_is_an_exception(self):
        output = self.passes("""
            alive = jax.jit(jnp.sin).lower(1.0).compile()
            jax.profiler.device_memory_profile()
            unknown = jax.ffi.ffi_call("of_tomorrow", jax.ShapeDtypeStruct((), jnp.float32))
            for work in [lambda: unknown(1.0), lambda: jnp.zeros((2**22, 2**22))]:
                try:
                    work()
                except Exception as error:
                    print(error)
        """)
        self.assertRegex(output, "(?s)of_tomorrow.*RESOURCE_EXHAUSTED")

    def test_a_platform_that_cannot_start_says_why(self):
        done = programs.run("jax.devices()", JAX_PLATFORMS="hlov", HLOV_BACKEND="tpu")
        self.assertIn("HLOV_BACKEND must be", done.stderr)
        done = programs.run("jax.__version__ = '9.9'; jax.devices()", JAX_PLATFORMS="hlov")
        self.assertIn("not 9.9", done.stderr)

    def test_ctrl_c_stops_an_endless_loop(self):
        source = """
            import signal
            signal.signal(signal.SIGINT, signal.default_int_handler)
            spin = jax.jit(lambda x: jax.lax.while_loop(lambda x: x > 0, jnp.abs, x))
            spin(0)
            print(flush=True)
            spin(1)
        """
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(
            programs.command(source), env=programs.environment(JAX_PLATFORMS="hlov"), **pipes
        ) as child:
            try:
                child.stdout.readline()
                time.sleep(0.5)
                child.send_signal(signal.SIGINT)
                self.assertIn("KeyboardInterrupt", child.communicate(timeout=60)[1])
            finally:
                child.kill()
