mkdir -p "$PREFIX"/{bin,lib/vendored,share}

for name in base absent; do
  echo "int $name(void) { return 0; }" > $name.c
  $CC -shared -fPIC -Wl,-soname,lib$name.so $name.c -o lib$name.so
done
echo 'int base(void); int middle(void) { return base(); }' > middle.c
$CC -shared -fPIC middle.c -L. -lbase -o libmiddle.so
cp libbase.so libmiddle.so "$PREFIX/lib"
$CC -shared -fPIC base.c -o "$PREFIX/lib/vendored/libbase-0123abcd.so"

echo 'int base(void); int main(void) { return base(); }' > sound.c
$CC sound.c $LDFLAGS -lbase -o "$PREFIX/bin/sound"
$CC -shared -fPIC base.c -o libnameless.so
$CC sound.c $LDFLAGS "$SRC_DIR/libnameless.so" -o "$PREFIX/bin/by-path"
cp "$PREFIX/bin/sound" "$PREFIX/bin/no-rpath"
patchelf --remove-rpath "$PREFIX/bin/no-rpath"

# memcpy's current symbol version is 2.14.
cat > faulty.c <<'END'
#include <string.h>
int base(void), absent(void);
int main(int count, char **words) { memcpy(words[0], words[1], count); return base() + absent(); }
END
$CC faulty.c -L. -lbase -labsent -Wl,-rpath,"$SRC_DIR" -o "$PREFIX/bin/faulty"

printf '#include <string>\nstd::string twice(std::string text) { return text + text; }\n' > strings.cpp
$CXX -shared -fPIC -D_GLIBCXX_USE_CXX11_ABI=0 strings.cpp -o "$PREFIX/lib/libstrings.so"

# Byte 18 of an ELF file names the machine; 183 is aarch64.
cp "$PREFIX/bin/sound" "$PREFIX/bin/foreign"
printf '\267' | dd of="$PREFIX/bin/foreign" bs=1 seek=18 conv=notrunc

echo "$SRC_DIR" > "$PREFIX/share/where.txt"
