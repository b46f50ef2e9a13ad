#include "data/blob.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

enum { CHUNK = 1 << 16 };

bool ph_blob_fail(const ph_blob *bytes, const char *format, ...) {
    char cause[PH_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    phot_fail(bytes->ctx, PHOT_ERROR_INPUT, "%s: %s", bytes->name, cause);
    return false;
}

void ph_blob_close(ph_blob *bytes) {
    if (bytes->mapping)
        munmap(bytes->mapping, bytes->capacity);
    if (bytes->spill)
        fclose(bytes->spill);
    *bytes = (ph_blob){.ctx = bytes->ctx, .name = bytes->name};
}

bool ph_blob_replace(ph_blob *bytes, ph_blob *successor, bool ok) {
    ph_blob_close(ok ? bytes : successor);
    if (ok)
        *bytes = *successor;
    return ok;
}

bool ph_blob_starts_with(const ph_blob *bytes, const char *magic, size_t length) {
    return bytes->size >= length && memcmp(bytes->data, magic, length) == 0;
}

void ph_blob_skip(ph_blob *bytes, size_t count) {
    bytes->data += count;
    bytes->size -= count;
}

static bool take_mapping(ph_blob *bytes, void *mapping, size_t capacity) {
    if (mapping == MAP_FAILED) {
        phot_fail(bytes->ctx, PHOT_ERROR_MEMORY, "%s: cannot map %zu bytes: %s", bytes->name,
                  capacity, strerror(errno));
        return false;
    }
    bytes->data = bytes->mapping = mapping;
    bytes->capacity = capacity;
    return true;
}

/* Not /tmp, which is often held in memory. */
static const char *spill_folder(void) {
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/var/tmp";
}

static FILE *open_spill(void) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/phot-XXXXXX", spill_folder());
    int descriptor = mkostemp(path, O_CLOEXEC);
    if (descriptor < 0)
        return NULL;
    unlink(path);
    FILE *file = fdopen(descriptor, "w+");
    if (!file)
        close(descriptor);
    return file;
}

/* The blocks are allocated first, since a full disk would otherwise be a signal. */
static bool grow_on_disk(ph_blob *bytes, size_t capacity) {
    bool in_memory = !bytes->spill;
    if (in_memory)
        bytes->spill = open_spill();
    int error = bytes->spill ? posix_fallocate(fileno(bytes->spill), 0, (off_t)capacity) : errno;
    if (error || !bytes->spill) {
        phot_fail(bytes->ctx, PHOT_ERROR_SYSTEM,
                  "%s: cannot unpack %zu MB into %s: %s; set TMPDIR to another folder", bytes->name,
                  capacity / 1000000, spill_folder(), strerror(error));
        return false;
    }
    ph_blob old = *bytes;
    void *grown = mmap(NULL, capacity, PROT_READ | PROT_WRITE, MAP_SHARED, fileno(bytes->spill), 0);
    if (!take_mapping(bytes, grown, capacity))
        return false;
    if (old.mapping) {
        memcpy(grown, old.data, in_memory ? old.size : 0);
        munmap(old.mapping, old.capacity);
    }
    return true;
}

bool ph_blob_reserve(ph_blob *bytes, size_t more) {
    if (bytes->mapping && more <= bytes->capacity - bytes->size)
        return true;
    if (more > PTRDIFF_MAX / 2 - bytes->size)
        return ph_blob_fail(bytes, "too large to unpack");
    size_t capacity = bytes->size + bytes->size / 2 + more + CHUNK;
    if (capacity > PH_SPILL_BYTES)
        return grow_on_disk(bytes, capacity);
    void *grown = bytes->mapping ? mremap(bytes->mapping, bytes->capacity, capacity, MREMAP_MAYMOVE)
                                 : mmap(NULL, capacity, PROT_READ | PROT_WRITE,
                                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return take_mapping(bytes, grown, capacity);
}

static bool read_stream(ph_blob *bytes, FILE *stream) {
    while (!feof(stream) && ph_blob_reserve(bytes, CHUNK)) {
        bytes->size += fread(bytes->data + bytes->size, 1, CHUNK, stream);
        if (ferror(stream))
            return ph_blob_fail(bytes, "cannot read it: %s", strerror(errno));
    }
    return !ph_failed(bytes->ctx);
}

static bool map_or_read(ph_blob *bytes, FILE *file) {
    struct stat status;
    if (fstat(fileno(file), &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0)
        return read_stream(bytes, file);
    size_t size = (size_t)status.st_size;
    void *mapping = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fileno(file), 0);
    if (mapping == MAP_FAILED)
        return read_stream(bytes, file);
    bytes->size = size;
    return take_mapping(bytes, mapping, size);
}

bool ph_blob_open(ph_blob *bytes, phot_context *ctx, const char *path) {
    *bytes = (ph_blob){.ctx = ctx, .name = path};
    if (!path)
        phot_fail(ctx, PHOT_ERROR_ARGUMENT, "the path of a data file is NULL");
    if (!path || ph_failed(ctx))
        return false;
    if (strcmp(path, "-") == 0) {
        bytes->name = "standard input";
        return read_stream(bytes, stdin);
    }
    FILE *file = fopen(path, "rbe");
    if (!file)
        return ph_blob_fail(bytes, "cannot open it: %s", strerror(errno));
    bool ok = map_or_read(bytes, file);
    fclose(file);
    return ok;
}

bool ph_is_gzip(const ph_blob *bytes) {
    return ph_blob_starts_with(bytes, "\x1f\x8b", 2);
}

static bool all_zero(const ph_blob *bytes) {
    return !bytes->size ||
           (!bytes->data[0] && !memcmp(bytes->data, bytes->data + 1, bytes->size - 1));
}

static bool inflate_stream(z_stream *stream, ph_blob rest, ph_blob *out, size_t limit) {
    while (ph_blob_reserve(out, CHUNK)) {
        stream->next_in = rest.data;
        stream->avail_in = rest.size < UINT_MAX ? (uInt)rest.size : UINT_MAX;
        stream->next_out = out->data + out->size;
        stream->avail_out = CHUNK;
        int status = inflate(stream, Z_NO_FLUSH);
        ph_blob_skip(&rest, (size_t)(stream->next_in - rest.data));
        out->size += CHUNK - stream->avail_out;
        if (out->size > limit)
            return ph_blob_fail(out, "damaged: it unpacks to more than its stated size");
        if (status == Z_STREAM_END && all_zero(&rest))
            return true;
        if (status == Z_STREAM_END && !ph_is_gzip(&rest))
            return ph_blob_fail(out, "%zu stray bytes follow the compressed data", rest.size);
        if (status == Z_STREAM_END) /* gzip files may be joined end to end */
            status = inflateReset(stream);
        if (status == Z_BUF_ERROR)
            return ph_blob_fail(out, "truncated: the compressed data ends early");
        if (status != Z_OK)
            return ph_blob_fail(out, "the compressed data is damaged (%s)",
                                stream->msg ? stream->msg : zError(status));
    }
    return false;
}

static bool decompress(ph_blob *bytes, int window_bits, size_t limit) {
    ph_blob out = {.ctx = bytes->ctx, .name = bytes->name};
    z_stream stream = {0};
    if (inflateInit2(&stream, window_bits) != Z_OK) {
        phot_fail(bytes->ctx, PHOT_ERROR_MEMORY, "%s: out of memory", bytes->name);
        return false;
    }
    bool ok = inflate_stream(&stream, *bytes, &out, limit);
    inflateEnd(&stream);
    return ph_blob_replace(bytes, &out, ok);
}

bool ph_gunzip(ph_blob *bytes) {
    return !ph_is_gzip(bytes) || decompress(bytes, 16 + MAX_WBITS, SIZE_MAX);
}

bool ph_inflate(ph_blob *bytes, size_t limit) {
    return decompress(bytes, -MAX_WBITS, limit);
}
