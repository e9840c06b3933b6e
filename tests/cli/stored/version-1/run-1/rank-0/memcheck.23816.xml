<?xml version="1.0"?>

<valgrindoutput>

<protocolversion>4</protocolversion>
<protocoltool>memcheck</protocoltool>

<preamble>
  <line>Memcheck, a memory error detector</line>
  <line>Copyright (C) 2002-2022, and GNU GPL'd, by Julian Seward et al.</line>
  <line>Using Valgrind-3.19.0 and LibVEX; rerun with -h for copyright info</line>
  <line>Command: ./job overflow leak</line>
</preamble>

<pid>23816</pid>
<ppid>23812</ppid>
<tool>memcheck</tool>

<args>
  <vargv>
    <exe>/usr/bin/valgrind.bin</exe>
    <arg>--tool=memcheck</arg>
    <arg>--quiet</arg>
    <arg>--error-exitcode=0</arg>
    <arg>--keep-debuginfo=yes</arg>
    <arg>--fair-sched=try</arg>
    <arg>--log-file=/home/user/./run-1/rank-0/valgrind.log</arg>
    <arg>--xml=yes</arg>
    <arg>--xml-file=/home/user/./run-1/rank-0/memcheck.%p.xml</arg>
    <arg>--num-callers=40</arg>
    <arg>--error-limit=no</arg>
    <arg>--leak-check=full</arg>
  </vargv>
  <argv>
    <exe>./job</exe>
    <arg>overflow</arg>
    <arg>leak</arg>
  </argv>
</args>

<status>
  <state>RUNNING</state>
  <time>00:00:00:00.119 </time>
</status>

<error>
  <unique>0x1</unique>
  <tid>1</tid>
  <kind>InvalidWrite</kind>
  <what>Invalid write of size 4</what>
  <stack>
    <frame>
      <ip>0x1092F7</ip>
      <obj>/home/user/job</obj>
      <fn>fill</fn>
      <dir>/home/user</dir>
      <file>job.c</file>
      <line>17</line>
    </frame>
    <frame>
      <ip>0x10932F</ip>
      <obj>/home/user/job</obj>
      <fn>overflow</fn>
      <dir>/home/user</dir>
      <file>job.c</file>
      <line>23</line>
    </frame>
    <frame>
      <ip>0x109681</ip>
      <obj>/home/user/job</obj>
      <fn>main</fn>
      <dir>/home/user</dir>
      <file>job.c</file>
      <line>88</line>
    </frame>
  </stack>
  <auxwhat>Address 0x72bd1c4 is 0 bytes after a block of size 36 alloc'd</auxwhat>
  <stack>
    <frame>
      <ip>0x48417B4</ip>
      <obj>/usr/libexec/valgrind/vgpreload_memcheck-amd64-linux.so</obj>
      <fn>malloc</fn>
    </frame>
    <frame>
      <ip>0x10931A</ip>
      <obj>/home/user/job</obj>
      <fn>overflow</fn>
      <dir>/home/user</dir>
      <file>job.c</file>
      <line>22</line>
    </frame>
    <frame>
      <ip>0x109681</ip>
      <obj>/home/user/job</obj>
      <fn>main</fn>
      <dir>/home/user</dir>
      <file>job.c</file>
      <line>88</line>
    </frame>
  </stack>
</error>


<status>
  <state>FINISHED</state>
  <time>00:00:00:12.294 </time>
</status>

<errorcounts>
  <pair>
    <count>1</count>
    <unique>0x1</unique>
  </pair>
</errorcounts>


</valgrindoutput>

