// Every function of the header, from C++.

#undef NDEBUG
#include <lowr.h>

#include <cassert>
#include <cstring>
#include <memory>
#include <string>
#include <thread>
#include <vector>

using Result = std::unique_ptr<lowr_result, decltype(&lowr_free)>;

static const std::string module = "declare i32 @given(i32)\n"
                                  "declare i32 @abs(i32)\n"
                                  "define i32 @f(i32 %x) {\n"
                                  "  %y = call i32 @given(i32 %x)\n"
                                  "  %z = call i32 @abs(i32 %y)\n"
                                  "  ret i32 %z\n"
                                  "}";

static Result compile(const std::string &ir, std::vector<const char *> options = {}) {
    options.push_back(nullptr);
    return {lowr_compile(ir.data(), ir.size(), options.data()), lowr_free};
}

static bool has(const char *text, const char *part) { return text && std::strstr(text, part); }

static std::string output(const Result &result) {
    size_t size;
    const char *bytes = lowr_output(result.get(), &size);
    assert(bytes && !lowr_error(result.get()) && bytes[size] == 0);
    return {bytes, size};
}

static void outputs_and_warnings() {
    Result object = compile(module, {"file_type=obj", "cpu=haswel", "optimize=false"});
    assert(output(object).substr(0, 4) == "\177ELF" && !lowr_symbol(object.get(), "f"));
    assert(has(lowr_warning(object.get(), 0), "did you mean 'haswell'") && !lowr_warning(object.get(), 1));
    assert(output(Result(lowr_compile(nullptr, 0, nullptr), lowr_free)) == output(compile("")));
}

static void errors() {
    Result wrong = compile("\n@x = constant i8 what");
    size_t size = 1;
    assert(has(lowr_error(wrong.get()), "2:18: ") && !lowr_output(wrong.get(), &size) && size == 0);
    assert(has(lowr_error(compile("", {"colour=red"}).get()), "no option 'colour'"));
    assert(has(lowr_error(compile("", {"file_type=exe"}).get()), "only asm, obj"));
    assert(has(lowr_error(compile("", {"verify"}).get()), "lacks '='"));
    assert(has(lowr_error(Result(lowr_compile(nullptr, 5, nullptr), lowr_free).get()), "null pointer"));
    Result unresolved(lowr_jit(module.data(), module.size(), nullptr, nullptr, nullptr), lowr_free);
    assert(has(lowr_error(unresolved.get()), "'given' is not defined") && !lowr_symbol(unresolved.get(), "f"));
    lowr_free(nullptr);
}

static int given(int x) {
    if (x == 0) throw x + 7;
    return -2 * x;
}

static void calls_and_exceptions() {
    auto resolver = [](void *context, const char *name) -> const void * { return std::strcmp(name, "given") ? nullptr : context; };
    Result loaded(lowr_jit(module.data(), module.size(), nullptr, resolver, (void *)given), lowr_free);
    auto f = (int (*)(int))lowr_symbol(loaded.get(), "f");
    assert(f(21) == 42 && !lowr_symbol(loaded.get(), "absent") && !lowr_output(loaded.get(), nullptr));
    try {
        f(0);
        assert(false);
    } catch (int thrown) {
        assert(thrown == 7);
    }
}

int main(int, char **arguments) {
    assert(std::string(lowr_version()) == arguments[1]);
    outputs_and_warnings();
    errors();
    std::vector<std::thread> threads;
    for (int count = 0; count < 4; count++) threads.emplace_back(calls_and_exceptions);
    for (std::thread &thread : threads) thread.join();
}
