/* SPDX-License-Identifier: MIT */
#include "ingest/locks/hotspot.h"

#include <fnmatch.h>
#include <glib.h>
#include <string.h>

#include "ingest/locks/remote_memory.h"

#define TABLE_LIMIT 4096
#define JAVA_FIELD_LIMIT 128
#define PTHREAD_BYTES 2304

/* The entries of gHotSpotVMStructs and gHotSpotVMTypes. The pointers are the JVM's. */
struct vm_struct_entry {
	uint64_t type_name, field_name, type_string;
	int32_t is_static;
	uint64_t offset, address;
};

struct vm_type_entry {
	uint64_t type_name, superclass_name;
	int32_t is_oop, is_integer, is_unsigned;
	uint64_t size;
};

enum vm_field {
	VM_OS_THREAD,
	VM_THREAD_STATE,
	VM_THREAD_OBJECT,
	VM_PENDING_MONITOR,
	VM_TID,
	VM_MONITOR_OWNER,
	VM_HEAP_BASE,
	VM_HEAP_SHIFT,
	VM_THREAD_CLASS,
	VM_CONSTANTS,
	VM_SYMBOL_LENGTH,
	VM_SYMBOL_BODY,
	/* A JVM has either the first two or the last. */
	VM_FIELD_ARRAY,
	VM_FIELD_COUNT,
	VM_FIELD_STREAM,
	VM_WANTED_COUNT
};

/* Patterns, since members move to a base class or change their spelling between versions. */
static const char *const vm_field_names[VM_WANTED_COUNT] = {
	[VM_OS_THREAD] = "*Thread::_osthread",
	[VM_THREAD_STATE] = "JavaThread::_thread_state",
	[VM_THREAD_OBJECT] = "JavaThread::_threadObj",
	[VM_PENDING_MONITOR] = "*Thread::_current_pending_monitor",
	[VM_TID] = "OSThread::_thread_id",
	[VM_MONITOR_OWNER] = "ObjectMonitor::_owner",
	[VM_HEAP_BASE] = "CompressedOops::*_base",
	[VM_HEAP_SHIFT] = "CompressedOops::*_shift",
	[VM_THREAD_CLASS] = "*::Thread_klass_knum*",
	[VM_CONSTANTS] = "InstanceKlass::_constants",
	[VM_SYMBOL_LENGTH] = "Symbol::_length",
	[VM_SYMBOL_BODY] = "Symbol::_body*",
	[VM_FIELD_ARRAY] = "InstanceKlass::_fields",
	[VM_FIELD_COUNT] = "InstanceKlass::_java_fields_count",
	[VM_FIELD_STREAM] = "InstanceKlass::_fieldinfo_stream",
};

struct hotspot {
	int32_t pid;
	uint64_t library;
	uint64_t fields[VM_WANTED_COUNT]; /* an offset, or the address of a static member */
	uint32_t found; /* a bit for each of those */
	uint64_t constants; /* the first entry of java.lang.Thread's constant pool */
	struct jvm_layout *layout;
};

static uint64_t exported_table(const struct hotspot *vm, const char *name)
{
	return remote_read_u64(vm->pid, remote_find_symbol(vm->pid, vm->library, name));
}

static bool read_vm_structs(struct hotspot *vm)
{
	const uint32_t required = (1U << VM_FIELD_ARRAY) - 1;
	uint64_t at = exported_table(vm, "gHotSpotVMStructs");
	struct vm_struct_entry entry;
	char type[64], field[128], name[sizeof(type) + sizeof(field) + 1];

	for (int i = 0; i < TABLE_LIMIT; i++, at += sizeof(entry)) {
		if (!remote_read(vm->pid, at, &entry, sizeof(entry)) || !entry.type_name)
			break;
		remote_read_text(vm->pid, entry.type_name, type, sizeof(type));
		remote_read_text(vm->pid, entry.field_name, field, sizeof(field));
		g_snprintf(name, sizeof(name), "%s::%s", type, field);
		for (int wanted = 0; wanted < VM_WANTED_COUNT; wanted++)
			if (!fnmatch(vm_field_names[wanted], name, 0)) {
				vm->fields[wanted] = entry.is_static ? entry.address : entry.offset;
				vm->found |= 1U << wanted;
			}
	}
	return (vm->found & required) == required;
}

static uint64_t size_of_type(const struct hotspot *vm, const char *name)
{
	uint64_t at = exported_table(vm, "gHotSpotVMTypes");
	struct vm_type_entry entry;
	char type[64];

	for (int i = 0; i < TABLE_LIMIT; i++, at += sizeof(entry)) {
		if (!remote_read(vm->pid, at, &entry, sizeof(entry)) || !entry.type_name)
			break;
		remote_read_text(vm->pid, entry.type_name, type, sizeof(type));
		if (!strcmp(type, name))
			return entry.size;
	}
	return 0;
}

static uint64_t read_pointer(const struct hotspot *vm, uint64_t object, enum vm_field field)
{
	return remote_read_u64(vm->pid, object + vm->fields[field]);
}

static uint32_t read_number(const struct hotspot *vm, uint64_t object, enum vm_field field,
			    size_t size)
{
	uint32_t number = 0;

	remote_read(vm->pid, object + vm->fields[field], &number, size);
	return GUINT32_FROM_LE(number);
}

struct java_name {
	char text[32];
};

/* The start of the text at this index of the constant pool. */
static struct java_name constant_text(const struct hotspot *vm, uint32_t index)
{
	uint64_t symbol = remote_read_u64(vm->pid, vm->constants + index * sizeof(uint64_t));
	size_t length = read_number(vm, symbol, VM_SYMBOL_LENGTH, sizeof(uint16_t));
	struct java_name name = { "" };

	remote_read(vm->pid, symbol + vm->fields[VM_SYMBOL_BODY], name.text,
		    MIN(length, sizeof(name.text) - 1));
	return name;
}

struct java_field {
	uint32_t name, signature; /* indexes into the constant pool */
	uint32_t offset;
	uint32_t access;
};

static void note_thread_field(const struct hotspot *vm, struct java_field field)
{
	const uint32_t is_static = 8;
	struct jvm_layout *layout = vm->layout;

	if (field.access & is_static)
		return;

	struct java_name name = constant_text(vm, field.name);

	if (!strcmp(name.text, "eetop"))
		layout->eetop = field.offset;
	if (!strcmp(name.text, "parkBlocker"))
		layout->park_blocker = field.offset;
	if (constant_text(vm, field.signature).text[0] == 'L' && field.offset % sizeof(uint64_t))
		layout->compresses_references = true;
	/* The first field of any class follows the object's header, once it is aligned. */
	if (!layout->exclusive_owner || field.offset < layout->exclusive_owner)
		layout->exclusive_owner = field.offset;
}

/* Up to Java 20. An array of the JVM's starts with its length, of 4 bytes. */
static void read_field_array(const struct hotspot *vm, uint64_t class)
{
	uint64_t at = read_pointer(vm, class, VM_FIELD_ARRAY) + sizeof(int32_t);
	uint32_t count = read_number(vm, class, VM_FIELD_COUNT, sizeof(uint16_t));
	struct {
		uint16_t access, name, signature, initial_value, tagged_offset, offset_high;
	} info;

	for (uint32_t i = 0; i < MIN(count, JAVA_FIELD_LIMIT); i++, at += sizeof(info))
		if (remote_read(vm->pid, at, &info, sizeof(info)))
			note_thread_field(vm, (struct java_field){ info.name, info.signature,
								   info.tagged_offset >> 2,
								   info.access });
}

/* Reads a number in HotSpot's UNSIGNED5 coding, and moves past it. */
static uint32_t read_unsigned5(const struct hotspot *vm, uint64_t *at)
{
	const uint8_t first_continuing = 192;
	uint8_t byte = first_continuing;
	uint32_t sum = 0;

	for (int i = 0; i < 5 && byte >= first_continuing; i++) {
		remote_read(vm->pid, (*at)++, &byte, sizeof(byte));
		sum += (byte - 1U) << 6 * i;
	}
	return sum;
}

static void read_field_stream(const struct hotspot *vm, uint64_t class)
{
	/* Each of these flags adds a number: an initializer, a generic signature, a padding group.
	 */
	const uint32_t optional_flags = 1 << 0 | 1 << 2 | 1 << 4;
	uint64_t at = read_pointer(vm, class, VM_FIELD_STREAM) + sizeof(int32_t);
	uint32_t count = read_unsigned5(vm, &at);

	read_unsigned5(vm,
		       &at); /* the count of the fields that the JVM has added, which come last */
	for (uint32_t i = 0; i < MIN(count, JAVA_FIELD_LIMIT); i++) {
		struct java_field field;

		field.name = read_unsigned5(vm, &at);
		field.signature = read_unsigned5(vm, &at);
		field.offset = read_unsigned5(vm, &at);
		field.access = read_unsigned5(vm, &at);
		for (uint32_t flags = read_unsigned5(vm, &at) & optional_flags; flags;
		     flags &= flags - 1)
			read_unsigned5(vm, &at);
		note_thread_field(vm, field);
	}
}

static bool read_thread_class(struct hotspot *vm)
{
	uint64_t class = read_pointer(vm, 0, VM_THREAD_CLASS);

	vm->constants = read_pointer(vm, class, VM_CONSTANTS) + size_of_type(vm, "ConstantPool");
	if (vm->found & 1U << VM_FIELD_STREAM)
		read_field_stream(vm, class);
	else
		read_field_array(vm, class);
	if (!vm->layout->compresses_references)
		vm->layout->exclusive_owner = (vm->layout->exclusive_owner + 7) & ~7;
	return vm->layout->eetop && vm->layout->park_blocker;
}

/* The JVM keeps each thread's JavaThread under a pthread key, and so in its struct pthread. */
static bool find_java_thread(const struct hotspot *vm, const struct jvm_entry *jvm)
{
	for (uint64_t at = (jvm->anchor + 7) & ~UINT64_C(7); at - jvm->anchor < PTHREAD_BYTES;
	     at += sizeof(uint64_t)) {
		uint64_t thread = remote_read_u64(vm->pid, at);

		if (thread && read_number(vm, read_pointer(vm, thread, VM_OS_THREAD), VM_TID,
					  sizeof(int32_t)) == (uint32_t)jvm->inner_tid) {
			vm->layout->java_thread = at - jvm->anchor;
			return true;
		}
	}
	return false;
}

bool hotspot_read_layout(struct jvm_entry *jvm)
{
	struct hotspot vm = { .pid = jvm->local_pid,
			      .library = remote_find_library(jvm->local_pid, "libjvm.so"),
			      .layout = &jvm->layout };

	if (!vm.library || !read_vm_structs(&vm))
		return false;
	jvm->layout = (struct jvm_layout){
		.heap_base = read_pointer(&vm, 0, VM_HEAP_BASE),
		.heap_shift = read_number(&vm, 0, VM_HEAP_SHIFT, sizeof(int32_t)),
		.os_thread = vm.fields[VM_OS_THREAD],
		.thread_state = vm.fields[VM_THREAD_STATE],
		.thread_object = vm.fields[VM_THREAD_OBJECT],
		.pending_monitor = vm.fields[VM_PENDING_MONITOR],
		.tid = vm.fields[VM_TID],
		.monitor_owner = vm.fields[VM_MONITOR_OWNER],
	};
	return read_thread_class(&vm) && find_java_thread(&vm, jvm);
}
